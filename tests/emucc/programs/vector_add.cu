// As an IDE's template has it: C with casts, and a goto for errors.
#include <stdio.h>

#include "cuda_runtime.h"
#include "device_launch_parameters.h"

#define N 1000

__global__ void addKernel(int* c, const int* a, const int* b) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < N) c[i] = a[i] + b[i];
}

int main(void) {
  int a[N], b[N], c[N];
  int *dev_a = 0, *dev_b = 0, *dev_c = 0;
  for (int i = 0; i < N; i++) a[i] = -i, b[i] = i * i;

  cudaError_t status = cudaSetDevice(0);
  if (status != cudaSuccess) goto Error;
  cudaDeviceProp prop;
  cudaGetDeviceProperties(&prop, 0);
  cudaMalloc((void**)&dev_a, sizeof a);
  cudaMalloc((void**)&dev_b, sizeof b);
  cudaMalloc((void**)&dev_c, sizeof c);
  cudaMemcpy(dev_a, a, sizeof a, cudaMemcpyHostToDevice);
  cudaMemcpy(dev_b, b, sizeof b, cudaMemcpyHostToDevice);
  addKernel<<<ceil(N / 256.0), min(256, prop.maxThreadsPerBlock)>>>(dev_c, dev_a, dev_b);
  status = cudaMemcpy(c, dev_c, sizeof c, cudaMemcpyDeviceToHost);
  if (status != cudaSuccess) goto Error;
  for (int i = 0; i < N; i++) {
    if (c[i] != i * (i - 1)) return 3;
  }
  puts("ok");

Error:
  cudaFree(dev_a);
  cudaFree(dev_b);
  cudaFree(dev_c);
  cudaDeviceReset();
  return status;
}
