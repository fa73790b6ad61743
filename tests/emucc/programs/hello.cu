// The first page of any course. The runtime, stdlib.h and math.h come unasked.
#include <assert.h>
#include <stdio.h>

__global__ void hello() {
  if (threadIdx.x == 1) printf("block %d begins\n", blockIdx.x);
  __syncthreads();
  assert(blockDim.x == 2);
  printf("thread %d, %s %.1f\n", threadIdx.x, "root", sqrt(4.0));
}

int main() {
  hello<<<2, 2>>>();
  printf("the host is first\n");
  cudaDeviceSynchronize();
  printf("ok\n");
  return EXIT_SUCCESS;
}
