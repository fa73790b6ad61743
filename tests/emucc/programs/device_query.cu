// Properties, errors, occupancy, and the clock.
#include <cuda.h>

#include "check.h"

__host__ __device__ int side() {
#ifdef __CUDA_ARCH__
  return __CUDA_ARCH__;
#else
  return 0;
#endif
}

__global__ void spin(long long cycles, int* architecture) {
  extern __shared__ int large[];
  const long long start = clock64();
  while (clock64() - start < cycles) large[20000] = side();
  const clock_t before = clock();
  while (clock() == before) large[20000] = side();
  large[20000] = side();
  *architecture = large[20000];
}

int main() {
  int count = 0, value = 0;
  cudaDeviceProp prop;
  CHECK(cudaGetDeviceCount(&count));
  CHECK(cudaGetDeviceProperties(&prop, count - 1));
  EXPECT(prop.warpSize == 32 && prop.maxThreadsDim[2] == 64 && prop.maxGridSize[1] == 65535);
  EXPECT(prop.sharedMemPerBlock == 48 << 10 && prop.totalConstMem == 64 << 10 && prop.totalGlobalMem > 0);
  CHECK(cudaDeviceGetAttribute(&value, cudaDevAttrMultiProcessorCount, 0));
  EXPECT(value == prop.multiProcessorCount);
#if CUDART_VERSION < 13000
  EXPECT(prop.clockRate > 0 && prop.memoryClockRate > 0 && prop.deviceOverlap && prop.computeMode == 0);
#endif

  EXPECT(cudaSetDevice(count) == cudaErrorInvalidDevice && cudaPeekAtLastError() == cudaErrorInvalidDevice);
  EXPECT(strcmp(cudaGetErrorString(cudaGetLastError()), "invalid device ordinal") == 0);
  EXPECT(strcmp(cudaGetErrorName(cudaErrorMemoryAllocation), "cudaErrorMemoryAllocation") == 0);

  int grid = 0, block = 0;
  CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&value, spin, 256, 0));
  EXPECT(value == prop.maxThreadsPerMultiProcessor / 256);
  CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&value, spin, 32, 40 << 10));
  EXPECT(value == int(prop.sharedMemPerMultiprocessor / (41 << 10)));
  CHECK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, spin));
  EXPECT(grid * block == prop.multiProcessorCount * prop.maxThreadsPerMultiProcessor);

  int* architecture = managed<int>(1);
  cudaPointerAttributes attributes;
  CHECK(cudaPointerGetAttributes(&attributes, architecture));
  EXPECT(attributes.type == cudaMemoryTypeManaged);
  long long cycles = 100000;
  void* arguments[] = {&cycles, &architecture};
  CHECK(cudaFuncSetAttribute(spin, cudaFuncAttributeMaxDynamicSharedMemorySize, 96 << 10));
  CHECK(cudaLaunchKernel(spin, 1, 1, arguments, 96 << 10));
  CHECK(cudaDeviceSynchronize());
  EXPECT(*architecture == 800 && side() == 0);
  return finish();
}
