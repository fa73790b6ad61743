// In the style of llm.c: bfloat16, 16-byte loads with cache hints, and a warp for each row.
#include <cuda_bf16.h>

#include "check.h"

typedef __nv_bfloat16 floatX;

struct alignas(16) Eight {
  floatX at[8];
};

__device__ __forceinline__ Eight load(const floatX* address) {
  const int4 bits = __ldcs(reinterpret_cast<const int4*>(address));
  Eight values;
  memcpy(&values, &bits, sizeof bits);
  return values;
}

__device__ __noinline__ float warp_sum(float value) {
  for (int offset = 16; offset > 0; offset /= 2) value += __shfl_xor_sync(0xFFFFFFFF, value, offset);
  return value;
}

__global__ __launch_bounds__(128, 2) void layernorm(floatX* __restrict__ out, const floatX* __restrict__ inp,
                                                    int rows, int C) {
  const int row = blockIdx.x * blockDim.y + threadIdx.y;
  if (row >= rows) return;
  float sum = 0, squares = 0;
  for (int c = threadIdx.x * 8; c < C; c += 32 * 8) {
    for (floatX x : load(inp + row * C + c).at) sum += (float)x, squares += (float)x * (float)x;
  }
  const float mean = warp_sum(sum) / C, scale = rsqrtf(warp_sum(squares) / C - mean * mean);
  for (int c = threadIdx.x; c < C; c += 32)
    __stcs(out + row * C + c, (floatX)(((float)inp[row * C + c] - mean) * scale));
}

int main() {
  const int rows = 6, C = 320;
  floatX *inp = managed<floatX>(rows * C), *out = managed<floatX>(rows * C);
  for (int i = 0; i < rows * C; ++i) inp[i] = (floatX)(i / C + (i % 2 == 0 ? 4.F : -4.F));
  layernorm<<<2, dim3(32, 4)>>>(out, inp, rows, C);
  CHECK(cudaDeviceSynchronize());
  for (int i = 0; i < rows * C; ++i) EXPECT((float)out[i] == (i % 2 == 0 ? 1 : -1));
  return finish();
}
