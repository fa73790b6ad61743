// The values of the maths and bit intrinsics, and the layout of the vector types.
#include <math_constants.h>

#include <type_traits>

#include "check.h"

static_assert(alignof(float4) == 16 && alignof(float2) == 8 && alignof(float3) == 4 && sizeof(float3) == 12);
static_assert(alignof(uchar4) == 4 && alignof(short4) == 8 && alignof(double2) == 16 && alignof(int1) == 4);
static_assert(std::is_same_v<decltype(min(1, 1U)), unsigned> &&
              std::is_same_v<decltype(max(1.F, 1.0)), double>);
static_assert(std::is_same_v<decltype(abs(1.F)), float> && std::is_same_v<decltype(rsqrt(1.F)), float>);

__device__ bool near(double a, double b) { return fabs(a - b) < 1e-5; }

__global__ void real_numbers(float nan, float* out) {
  assert(min(-1, 1U) == 1 && max(nan, 2.F) == 2 && min(2.F, nan) == 2 && abs(-1.5F) == 1.5F);
  assert(near(rsqrtf(4), 0.5) && near(__expf(1), 2.718282) && near(__logf(10), 2.302585) &&
         near(__powf(2, 3), 8));
  assert(near(normcdff(1), 0.841345) && near(normcdfinv(0.975), 1.959964) && near(erfinvf(-0.3F), -0.272463));
  assert(sinpif(1) == 0 && cospi(0.5) == 0 && cospif(3) == -1 && near(sinpi(-0.75), -0.707107));
  assert(__saturatef(nan) == 0 && __saturatef(2) == 1 && near(__fdividef(1, 8), 0.125));
  sincosf(CUDART_PI_F / 6, &out[0], &out[1]);
  assert(near(out[0], 0.5) && near(out[1], 0.866025));
}

__global__ void rounding(float nan, float tiny) {
  assert(__fadd_rn(1, tiny) == 1 && __fadd_ru(1, tiny) == nextafterf(1, 2) &&
         __fsub_rz(1, tiny) == nextafterf(1, 0));
  assert(__ddiv_ru(1, 3) == nextafter(__ddiv_rd(1, 3), 1.0) && __fmaf_rd(-tiny, tiny, 1) < 1);
  assert(__float2int_rn(2.5F) == 2 && __float2int_rn(3.5F) == 4 && __float2int_rd(-0.5F) == -1);
  assert(__float2int_rz(1e20F) == INT_MAX && __float2int_ru(-1e20F) == INT_MIN && __float2int_rn(nan) == 0);
  assert(__float2uint_rz(-3) == 0 && __double2ull_rn(1e30) == ULLONG_MAX && __float2ll_rn(nan) == LLONG_MIN);
  assert(__int2float_rz(16777219) == 16777218 && __int2float_rn(16777219) == 16777220);
  assert(__double2float_rd(0.1) < 0.1 && __double2float_ru(0.1) > 0.1);
}

__global__ void bits() {
  assert(__popc(0xF0F0) == 8 && __clz(0) == 32 && __clz(1) == 31 && __ffs(0) == 0 &&
         __ffsll(1LL << 40) == 41);
  assert(__brev(0x12345678) == 0x1E6A2C48 && __brevll(1) == 1ULL << 63);
  assert(__byte_perm(0x33221100, 0x77665544, 0x0275) == 0x00227755);
  assert(__funnelshift_l(0x80000000, 1, 33) == 3 && __funnelshift_r(2, 1, 1) == 0x80000001);
  assert(__mul24(0x1FFFFFF, 5) == -5 && __umulhi(1U << 31, 6) == 3 && __mul64hi(-1, 1) == -1);
  assert(__sad(-2, 3, 1) == 6 && __dp4a(0x01FF0203, 0x01020304, 10) == 27);
  assert(__float_as_uint(-2) == 0xC0000000 && __hiloint2double(0x3FF80000, 0) == 1.5);
}

int main() {
  float* out;
  CHECK(cudaMalloc(&out, 2 * sizeof(float)));
  real_numbers<<<1, 1>>>(NAN, out);
  rounding<<<1, 1>>>(NAN, 1e-20F);
  bits<<<1, 1>>>();
  return finish();
}
