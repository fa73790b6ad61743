// A CUDA kernel of your own, on the emulator. Take the barrier out, and see what it says.
#include <foregrad/cuda.h>
#include <foregrad/foregrad.h>

#include <iostream>

using namespace fg;
using namespace fg::FG_GPU;

// A block reverses one row, through shared memory.
__global__ void reverse_kernel(Span<const float> x, Span<float> y) {
  const Span<float> row = SharedMemory().take<float>(blockDim.x);
  const int64_t at = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  row[threadIdx.x] = x[at];
  __syncthreads();
  y[at] = row[blockDim.x - 1 - threadIdx.x];
}

int main() {
  const Tensor x = from_values({2, 3}, {1, 2, 3, 4, 5, 6}, {.device = Device::FG_GPU});
  Tensor y(x.shape(), x.options());
  launch<reverse_kernel>(/*blocks*/ 2, /*threads*/ 3, 3 * sizeof(float), read<float>(x), write<float>(y));
  std::cout << y << '\n';
  return y.values() == std::vector<double>{3, 2, 1, 6, 5, 4} ? 0 : 1;
}
