// A work-efficient prefix sum in modern C++, then a device lambda over its result.
#include <algorithm>
#include <iostream>
#include <numeric>
#include <vector>

#include "check.h"

using namespace std;

__global__ void scan(int* values, int n) {
  extern __shared__ int tree[];
  const int t = threadIdx.x;
  for (int i = t; i < n; i += blockDim.x) tree[i] = values[i];
  for (int stride = 1; stride < n; stride *= 2) {
    __syncthreads();
    const int i = (t + 1) * 2 * stride - 1;
    if (i < n) tree[i] += tree[i - stride];
  }
  for (int stride = n / 4; stride > 0; stride /= 2) {
    __syncthreads();
    const int i = (t + 1) * 2 * stride - 1;
    if (i + stride < n) tree[i + stride] += tree[i];
  }
  __syncthreads();
  for (int i = t; i < n; i += blockDim.x) values[i] = tree[i];
}

template <class Body>
__global__ void for_each_index(int n, Body body) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) body(i);
}

int main() {
  constexpr int n = 512;
  vector<int> values(n), expected(n);
  generate(begin(values), end(values), [] { return rand() % 10; });
  partial_sum(begin(values), end(values), begin(expected));
  reverse(begin(expected), end(expected));

  int* d_values;
  CHECK(cudaMalloc(&d_values, n * sizeof(int)));
  CHECK(cudaMemcpy(d_values, values.data(), n * sizeof(int), cudaMemcpyDefault));
  scan<<<1, max(1, n / 2), n * sizeof(int)>>>(d_values, n);
  for_each_index<<<2, 32>>>(n / 2, [=] __device__(int i) {
    auto first = d_values[i];
    d_values[i] = d_values[n - 1 - i];
    d_values[n - 1 - i] = first;
  });
  CHECK(cudaMemcpy(values.data(), d_values, n * sizeof(int), cudaMemcpyDefault));
  EXPECT(values == expected);
  cout << "ok" << endl;
}
