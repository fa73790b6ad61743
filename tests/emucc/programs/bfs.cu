// Breadth-first search over a ring, with a struct as an argument and a counter in a managed variable.
#include "check.h"

struct Graph {
  int vertices;
  int *first_edge, *targets;
};

__device__ __managed__ int frontier_size;

namespace search {
__global__ void step(Graph graph, const int* frontier, int count, int* next, int* level, int depth) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  for (int edge = graph.first_edge[frontier[i]]; edge < graph.first_edge[frontier[i] + 1]; ++edge) {
    const int neighbour = graph.targets[edge];
    if (atomicCAS(&level[neighbour], -1, depth) == -1) next[atomicAdd(&frontier_size, 1)] = neighbour;
  }
}
}  // namespace search

int main() {
  const int n = 40;
  const Graph ring = {n, managed<int>(n + 1), managed<int>(2 * n)};
  int *level = managed<int>(n), *frontier = managed<int>(n), *next = managed<int>(n);
  for (int v = 0; v < n; ++v) {
    ring.first_edge[v + 1] = 2 * v + 2;
    ring.targets[2 * v] = (v + 1) % n;
    ring.targets[2 * v + 1] = (v + n - 1) % n;
    level[v] = v == 0 ? 0 : -1;
  }
  for (int depth = 1, count = 1; count > 0; ++depth) {
    frontier_size = 0;
    search::step<<<(count + 31) / 32, 32>>>(ring, frontier, count, next, level, depth);
    CHECK(cudaDeviceSynchronize());
    count = frontier_size;
    std::swap(frontier, next);
  }
  for (int v = 0; v < n; ++v) EXPECT(level[v] == min(v, n - v));
  return finish();
}
