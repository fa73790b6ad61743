// half and bfloat16. NVIDIA's headers convert on the host too, so the host's checks also run against theirs.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "check.h"

unsigned short bits(half x) { return __half_as_ushort(x); }
unsigned short bits(nv_bfloat16 x) { return __bfloat16_as_ushort(x); }

// Each finite value survives a round trip, and halfway to the next one goes to the even one of the two.
template <class T, class Raw>
void check_every_value(unsigned short infinity) {
  for (unsigned short low = 0; low + 1 < infinity; ++low) {
    const unsigned short high = low + 1;
    const float a = T(Raw{low}), b = T(Raw{high}), middle = a + (b - a) / 2;
    EXPECT(a < b && bits(T(a)) == low && bits(T(-a)) == (low | 0x8000));
    EXPECT(bits(T(middle)) == (low % 2 == 0 ? low : high));
    EXPECT(bits(T(nextafterf(middle, 0))) == low && bits(T(nextafterf(middle, b))) == high);
  }
}

void check_on_the_host() {
  check_every_value<half, __half_raw>(0x7C00);
  check_every_value<nv_bfloat16, __nv_bfloat16_raw>(0x7F80);
  EXPECT(bits(half(1)) == 0x3C00 && bits(nv_bfloat16(1)) == 0x3F80 && bits(half(6e-8F)) == 1);
  EXPECT(bits(__float2half(65519)) == 0x7BFF && bits(__float2half(65520)) == 0x7C00);
  EXPECT(bits(__float2half_rz(1e9F)) == 0x7BFF && bits(__float2half_rd(-1e-30F)) == 0x8001);
  EXPECT(bits(__float2half(NAN)) == 0x7FFF && bits(__float2bfloat16(NAN)) == 0x7FFF);
  EXPECT(bits(__float2bfloat16_ru(1.001F)) == 0x3F81 && int(nv_bfloat16(1e30F)) == INT_MAX);
  EXPECT(float(half(2048) + half(1)) == 2048 && float(nv_bfloat16(256) + nv_bfloat16(3)) == 260);
}

__global__ void axpy(half2 a, const half2* x, half2* y, half* total) {
  const half2 result = __hfma2(a, x[threadIdx.x], y[threadIdx.x]);
  y[threadIdx.x] = result;
  atomicAdd(total, __shfl_xor_sync(~0U, __low2half(result), 1));
  assert(__hgt(hsqrt(half(2)), half(1.414F)) == false && __half2int_rn(half(2.5F)) == 2);
  // 1.0625^2 lies halfway between two values, so the smallest addend decides.
  assert(float(__hfma(nv_bfloat16(1.0625F), nv_bfloat16(1.0625F), nv_bfloat16(1e-30F))) == 1.1328125F);
}

int main() {
  check_on_the_host();
  half2 *x = managed<half2>(32), *y = managed<half2>(32);
  half* total = managed<half>(1);
  for (int i = 0; i < 32; ++i) x[i] = __floats2half2_rn(i, -i), y[i] = __float2half2_rn(1);
  axpy<<<1, 32>>>(make_half2(2, 3), x, y, total);
  CHECK(cudaDeviceSynchronize());
  for (int i = 0; i < 32; ++i) EXPECT(__low2float(y[i]) == 2 * i + 1 && __half22float2(y[i]).y == 1 - 3 * i);
  EXPECT(__half2float(*total) == 1024);
  return finish();
}
