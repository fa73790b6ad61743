// A sum as NVIDIA's samples write it: templates, dynamic shared memory, and a last block that finishes the
// job.
#include "check.h"

template <class T>
struct SharedMemory {
  __device__ operator T*() {
    extern __shared__ __align__(8) int raw[];
    return (T*)raw;
  }
};

__device__ unsigned int blocks_done = 0;

template <class T, unsigned int blockSize>
__global__ void __launch_bounds__(blockSize) reduce(const T* in, T* partial, T* total, unsigned int n) {
  T* sums = SharedMemory<T>();
  const unsigned int tid = threadIdx.x;
  T sum = 0;
  for (unsigned int i = blockIdx.x * blockSize + tid; i < n; i += blockSize * gridDim.x) sum += in[i];
  sums[tid] = sum;
  __syncthreads();
  for (unsigned int half = blockSize / 2; half >= 32; half >>= 1) {
    if (tid < half) sums[tid] = sum = sum + sums[tid + half];
    __syncthreads();
  }
  if (tid >= 32) return;
  for (int offset = warpSize / 2; offset > 0; offset /= 2) sum += __shfl_down_sync(0xffffffff, sum, offset);
  if (tid != 0) return;

  partial[blockIdx.x] = sum;
  __threadfence();
  if (atomicInc(&blocks_done, gridDim.x - 1) != gridDim.x - 1) return;
  __threadfence();
  *total = 0;
  for (unsigned int block = 0; block < gridDim.x; ++block) *total += partial[block];
}

#define REDUCE(threads) reduce<T, threads><<<5, threads, threads * sizeof(T)>>>(in, partial, total, n)

template <class T>
void test(unsigned int n) {
  T *in = managed<T>(n), *partial = managed<T>(5), *total = managed<T>(1);
  for (unsigned int i = 0; i < n; ++i) in[i] = i;
  if (n > 1000) {
    REDUCE(256);
  } else {
    REDUCE(64);
  }
  CHECK(cudaDeviceSynchronize());
  EXPECT(*total == n * (n - 1) / 2);
}

int main() {
  test<int>(3001);
  test<double>(777);
  return finish();
}
