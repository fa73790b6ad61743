// Shuffles with each width, votes, and a filter that takes one atomic for each warp.
#include "check.h"

constexpr unsigned FULL_MASK = 0xffffffff;

__global__ void shuffles() {
  const int lane = threadIdx.x % 32;
  for (int width = 2; width <= 32; width *= 2) {
    const int place = lane % width;
    assert(__shfl_sync(FULL_MASK, lane, width + 1, width) == lane - place + 1);
    assert(__shfl_sync(FULL_MASK, lane, -1, width) == lane - place + width - 1);
    assert(__shfl_up_sync(FULL_MASK, lane * 0.5, 3, width) == (place >= 3 ? lane - 3 : lane) * 0.5);
    assert(__shfl_down_sync(FULL_MASK, 1LL << lane, 3, width) ==
           1LL << (place + 3 < width ? lane + 3 : lane));
  }
  assert(__shfl_xor_sync(FULL_MASK, lane, 5) == (lane ^ 5));
  assert(__shfl_xor_sync(FULL_MASK, lane, 8, 8) == (lane & ~8));  // only earlier segments can be read
}

__global__ void votes() {
  const int lane = threadIdx.x % 32;
  assert(__ballot_sync(FULL_MASK, lane % 4 == 0) == 0x11111111);
  assert(__any_sync(FULL_MASK, lane == 9) && !__all_sync(FULL_MASK, lane != 9));
  assert(__match_any_sync(FULL_MASK, lane / 8) == 0xFFU << (lane & 24));
  assert(__reduce_add_sync(FULL_MASK, lane) == 496 && __reduce_min_sync(FULL_MASK, 5 - lane) == -26);
  if (lane < 4) assert(__all_sync(0xF, lane < 4) && __ballot_sync(0xF, 1) == 0xF);
  assert(__syncthreads_count(lane < 3) == 6);
  assert(__syncthreads_or(threadIdx.x == 40));
  assert(!__syncthreads_and(threadIdx.x != 40));
}

__global__ void keep_multiples(int n, int* kept, int* count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32;
  if (i >= n || i % 3 != 0) return;
  const unsigned active = __activemask();
  const int leader = __ffs(active) - 1;
  int first = 0;
  if (lane == leader) first = atomicAdd(count, __popc(active));
  kept[__shfl_sync(active, first, leader) + __popc(active & ((1U << lane) - 1))] = i;
}

int main() {
  shuffles<<<1, 64>>>();
  votes<<<1, 64>>>();
  int *kept = managed<int>(100), *count = managed<int>(1), sum = 0;
  keep_multiples<<<3, 128>>>(300, kept, count);
  CHECK(cudaDeviceSynchronize());
  for (int i = 0; i < 100; ++i) sum += kept[i];
  EXPECT(*count == 100 && sum == 3 * 4950);
  return finish();
}
