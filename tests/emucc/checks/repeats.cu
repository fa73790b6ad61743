// Repeats one launch with new buffers. With an argument, it then times a longer one, and overruns a buffer.
__global__ void scale(const float* x, float* y, int stride) {
  const int i = threadIdx.x * stride;
  if (threadIdx.x % 2 == 0) y[i] = 2 * x[i];
}

__global__ void add_often(const int* x, int* y, bool prints) {
  for (int i = 0; i < 50000; ++i) *y += *x;
  if (prints) printf("printed ");
}

// Its buffers are new each time, and hold 1 and `value`.
void print_sum(int value, bool swapped = false, bool prints = false) {
  int *x, *y, one = 1, sum;
  cudaMalloc(&x, sizeof(int));
  cudaMalloc(&y, sizeof(int));
  cudaMemcpy(x, &one, sizeof(int), cudaMemcpyHostToDevice);
  cudaMemcpy(y, &value, sizeof(int), cudaMemcpyHostToDevice);
  add_often<<<1, 1>>>(swapped ? y : x, swapped ? x : y, prints);
  cudaMemcpy(&sum, swapped ? x : y, sizeof(int), cudaMemcpyDeviceToHost);
  printf("%d ", sum);
  cudaFree(x);
  cudaFree(y);
}

int main(int argc, char**) {
  float *x, *y;
  for (int round = 0; round < 3; ++round) {
    cudaMalloc(&x, 1024 * sizeof(float));
    cudaMalloc(&y, 1024 * sizeof(float));
    cudaMemset(x, 0, 1024 * sizeof(float));
    scale<<<1, 32>>>(x, y, 32);
  }
  if (argc == 1) return 0;
  for (const int value : {2, 2, 2, 3, 3}) print_sum(value);
  for (int round = 0; round < 2; ++round) print_sum(3, /*swapped=*/true);
  for (int round = 0; round < 3; ++round) print_sum(3, /*swapped=*/false, /*prints=*/true);
  scale<<<1, 32>>>(x, y, 35);
}
