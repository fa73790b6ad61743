// A CUDA kernel of your own. Build it with emucc, take the barrier out, and see what the emulator says.
#include <foregrad/cuda.h>
#include <foregrad/foregrad.h>

#include <iostream>

using namespace fg;
using namespace fg::FG_GPU;

// A block reverses one row, through shared memory.
__global__ void reverse_kernel(const float* __restrict__ x, float* __restrict__ y) {
  extern __shared__ float row[];
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  row[threadIdx.x] = x[at];
  __syncthreads();
  y[at] = row[blockDim.x - 1 - threadIdx.x];
}

int main() {
  const Tensor x = from_values({2, 3}, {1, 2, 3, 4, 5, 6}, {.device = Device::FG_GPU});
  Tensor y(x.shape(), x.options());
  reverse_kernel<<<2, 3, 3 * sizeof(float), current_stream()>>>(read<float>(x), write<float>(y));
  check_launch("reverse_kernel");
  std::cout << y << '\n';
  return y.values() == std::vector<double>{3, 2, 1, 6, 5, 4} ? 0 : 1;
}
