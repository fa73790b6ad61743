// A histogram with a private copy for each block, timed with events.
#include "check.h"

#define SIZE 20000

__global__ void histo_kernel(unsigned char* buffer, long size, unsigned int* histo) {
  __shared__ unsigned int temp[256];
  temp[threadIdx.x] = 0;
  __syncthreads();
  for (int i = threadIdx.x + blockIdx.x * blockDim.x; i < size; i += blockDim.x * gridDim.x) {
    atomicAdd(&temp[buffer[i]], 1);
  }
  __syncthreads();
  atomicAdd(&histo[threadIdx.x], temp[threadIdx.x]);
}

int main(void) {
  unsigned char *buffer = (unsigned char*)malloc(SIZE), *dev_buffer;
  for (int i = 0; i < SIZE; i++) buffer[i] = rand();
  unsigned int histo[256], *dev_histo;
  CHECK(cudaMalloc((void**)&dev_buffer, SIZE));
  CHECK(cudaMalloc((void**)&dev_histo, sizeof histo));
  CHECK(cudaMemcpy(dev_buffer, buffer, SIZE, cudaMemcpyHostToDevice));
  CHECK(cudaMemset(dev_histo, 0, sizeof histo));

  cudaDeviceProp prop;
  CHECK(cudaGetDeviceProperties(&prop, 0));
  cudaEvent_t start, stop;
  CHECK(cudaEventCreate(&start));
  CHECK(cudaEventCreate(&stop));
  CHECK(cudaEventRecord(start, 0));
  histo_kernel<<<prop.multiProcessorCount * 2, 256>>>(dev_buffer, SIZE, dev_histo);
  CHECK(cudaEventRecord(stop, 0));
  CHECK(cudaEventSynchronize(stop));
  float milliseconds = -1;
  CHECK(cudaEventElapsedTime(&milliseconds, start, stop));
  EXPECT(milliseconds > 0);

  CHECK(cudaMemcpy(histo, dev_histo, sizeof histo, cudaMemcpyDeviceToHost));
  for (int i = 0; i < SIZE; i++) histo[buffer[i]]--;
  for (int i = 0; i < 256; i++) EXPECT(histo[i] == 0);
  return finish();
}
