// Repeats one launch with new buffers, and then makes one that overruns its buffer.
__global__ void scale(const float* x, float* y, int stride) {
  const int i = threadIdx.x * stride;
  if (threadIdx.x % 2 == 0) y[i] = 2 * x[i];
}

int main(int argc, char**) {
  float *x, *y;
  for (int round = 0; round < 3; ++round) {
    cudaMalloc(&x, 1024 * sizeof(float));
    cudaMalloc(&y, 1024 * sizeof(float));
    cudaMemset(x, 0, 1024 * sizeof(float));
    scale<<<1, 32>>>(x, y, 32);
  }
  if (argc > 1) scale<<<1, 32>>>(x, y, 35);
}
