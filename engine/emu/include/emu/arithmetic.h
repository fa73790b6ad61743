// What CUDA adds to math.h. The fast forms, such as __expf, are as exact here as the slow ones.
#pragma once

#include <math.h>

#include "rounding.h"
#include "vectors.h"

// ---- min and max. The overloads are nvcc's: with mixed signs the result is unsigned, and NaN loses.

#define __EMU_MIN_MAX(T, Left, Right)                                                 \
  __EMU_INLINE T min(Left a, Right b) { return b != b || T(a) < T(b) ? T(a) : T(b); } \
  __EMU_INLINE T max(Left a, Right b) { return b != b || T(a) > T(b) ? T(a) : T(b); }
#define __EMU_MIN_MAX_OF(Narrow, Wide)  \
  __EMU_MIN_MAX(Narrow, Narrow, Narrow) \
  __EMU_MIN_MAX(Wide, Wide, Wide) __EMU_MIN_MAX(Wide, Narrow, Wide) __EMU_MIN_MAX(Wide, Wide, Narrow)

namespace __emu {
using ll = long long;
using ull = unsigned long long;
using ul = unsigned long;
}  // namespace __emu

__EMU_MIN_MAX_OF(int, unsigned)
__EMU_MIN_MAX_OF(long, __emu::ul)
__EMU_MIN_MAX_OF(__emu::ll, __emu::ull)
__EMU_MIN_MAX_OF(float, double)
__EMU_INLINE unsigned umin(unsigned a, unsigned b) { return min(a, b); }
__EMU_INLINE unsigned umax(unsigned a, unsigned b) { return max(a, b); }
__EMU_INLINE long long llmin(long long a, long long b) { return min(a, b); }
__EMU_INLINE long long llmax(long long a, long long b) { return max(a, b); }
__EMU_INLINE __emu::ull ullmin(__emu::ull a, __emu::ull b) { return min(a, b); }
__EMU_INLINE __emu::ull ullmax(__emu::ull a, __emu::ull b) { return max(a, b); }

// ---- Functions of real numbers. The C library may declare some of these names, and is left its own copies.

#define __EMU_LIBM extern "C" __EMU_INLINE __attribute__((gnu_inline))
#define __EMU_REAL(name, formula)                                        \
  __EMU_LIBM double name(double x) noexcept { return formula; }          \
  __EMU_LIBM float name##f(float x) noexcept { return name(double{x}); } \
  __EMU_INLINE float name(float x) { return name##f(x); }

__EMU_REAL(rsqrt, 1 / sqrt(x))
__EMU_REAL(rcbrt, 1 / cbrt(x))
__EMU_REAL(sinpi, __emu::sin_pi(x))
__EMU_REAL(cospi, __emu::cos_pi(x))
__EMU_REAL(erfinv, __emu::inverse_erf(x))
__EMU_REAL(erfcinv, __emu::inverse_erfc(x))
__EMU_REAL(normcdf, erfc(-x / M_SQRT2) / 2)
__EMU_REAL(normcdfinv, -M_SQRT2* __emu::inverse_erfc(2 * x))

// These write through pointers, which the checks must see.
__EMU_LIBM void sincos(double x, double* s, double* c) noexcept { *s = sin(x), *c = cos(x); }
__EMU_LIBM void sincosf(float x, float* s, float* c) noexcept { *s = sinf(x), *c = cosf(x); }
__EMU_LIBM void __sincosf(float x, float* s, float* c) noexcept { sincosf(x, s, c); }
__EMU_INLINE void sincos(float x, float* s, float* c) { sincosf(x, s, c); }
__EMU_INLINE void sincospi(double x, double* s, double* c) { *s = sinpi(x), *c = cospi(x); }
__EMU_INLINE void sincospif(float x, float* s, float* c) { *s = sinpif(x), *c = cospif(x); }

__EMU_LIBM float __expf(float x) noexcept { return expf(x); }
__EMU_LIBM float __exp10f(float x) noexcept { return exp10f(x); }
__EMU_LIBM float __logf(float x) noexcept { return logf(x); }
__EMU_LIBM float __log2f(float x) noexcept { return log2f(x); }
__EMU_LIBM float __log10f(float x) noexcept { return log10f(x); }
__EMU_LIBM float __sinf(float x) noexcept { return sinf(x); }
__EMU_LIBM float __cosf(float x) noexcept { return cosf(x); }
__EMU_LIBM float __tanf(float x) noexcept { return tanf(x); }
__EMU_LIBM float __tanhf(float x) noexcept { return tanhf(x); }
__EMU_LIBM float __powf(float x, float y) noexcept { return x < 0 ? NAN : powf(x, y); }  // 2^(y log2 x)
__EMU_INLINE float fdividef(float x, float y) { return x / y; }
__EMU_INLINE float __fdividef(float x, float y) { return x / y; }
__EMU_INLINE float __saturatef(float x) { return x > 0 ? min(x, 1.F) : 0; }
__EMU_INLINE float __frsqrt_rn(float x) { return rsqrtf(x); }
__EMU_INLINE float rhypotf(float x, float y) { return 1 / hypot(double{x}, double{y}); }
__EMU_INLINE double norm3d(double x, double y, double z) { return hypot(hypot(x, y), z); }
__EMU_INLINE float norm3df(float x, float y, float z) { return norm3d(x, y, z); }
__EMU_INLINE float rnorm3df(float x, float y, float z) { return 1 / norm3d(x, y, z); }

// ---- Arithmetic and conversions with a stated rounding, such as __fadd_rd and __float2int_rn

#define __EMU_ROUNDED(r, T, letter, fma)                                                           \
  __EMU_INLINE T __##letter##add_##r(T a, T b) { return __emu::calculate(__emu::r, '+', a, b); }   \
  __EMU_INLINE T __##letter##sub_##r(T a, T b) { return __emu::calculate(__emu::r, '-', a, b); }   \
  __EMU_INLINE T __##letter##mul_##r(T a, T b) { return __emu::calculate(__emu::r, '*', a, b); }   \
  __EMU_INLINE T __##letter##div_##r(T a, T b) { return __emu::calculate(__emu::r, '/', a, b); }   \
  __EMU_INLINE T __##letter##rcp_##r(T a) { return __emu::calculate(__emu::r, '/', T(1), a); }     \
  __EMU_INLINE T __##letter##sqrt_##r(T a) { return __emu::calculate(__emu::r, 'r', a); }          \
  __EMU_INLINE T __##fma##_##r(T a, T b, T c) { return __emu::calculate(__emu::r, 'f', a, b, c); } \
  __EMU_CONVERSIONS(r, T, int, int)                                                                \
  __EMU_CONVERSIONS(r, T, uint, unsigned)                                                          \
  __EMU_CONVERSIONS(r, T, ll, __emu::ll) __EMU_CONVERSIONS(r, T, ull, __emu::ull)
#define __EMU_CONVERSIONS(r, T, name, Integer)                                                       \
  __EMU_INLINE Integer __##T##2##name##_##r(T x) { return __emu::to_integer<Integer>(__emu::r, x); } \
  __EMU_INLINE T __##name##2##T##_##r(Integer x) {                                                   \
    return __emu::r == __emu::rn ? T(x) : __emu::narrow<T>(__emu::r, x);                             \
  }
#define __EMU_NARROWING(r, T) \
  __EMU_INLINE T __double2float_##r(double x) { return __emu::narrow<T>(__emu::r, x); }

__EMU_EACH_ROUNDING(__EMU_ROUNDED, float, f, fmaf)
__EMU_EACH_ROUNDING(__EMU_ROUNDED, double, d, fma)
__EMU_EACH_ROUNDING(__EMU_NARROWING, float)

// ---- Bits

__EMU_INLINE int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
__EMU_INLINE unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
__EMU_INLINE float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
__EMU_INLINE float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
__EMU_INLINE long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
__EMU_INLINE double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
__EMU_INLINE int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
__EMU_INLINE int __double2loint(double x) { return __double_as_longlong(x); }

namespace __emu {
__EMU_INLINE ull join(unsigned high, unsigned low) { return ull{high} << 32 | low; }
}  // namespace __emu

__EMU_INLINE double __hiloint2double(int high, int low) {
  return __longlong_as_double(__emu::join(high, low));
}
__EMU_INLINE int __popc(unsigned x) { return __builtin_popcount(x); }
__EMU_INLINE int __popcll(__emu::ull x) { return __builtin_popcountll(x); }
__EMU_INLINE int __ffs(int x) { return __builtin_ffs(x); }
__EMU_INLINE int __ffsll(long long x) { return __builtin_ffsll(x); }
__EMU_INLINE int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
__EMU_INLINE int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }

__EMU_INLINE unsigned __brev(unsigned x) {
  x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
  x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
  return __builtin_bswap32((x & 0x0F0F0F0F) << 4 | (x >> 4 & 0x0F0F0F0F));
}
__EMU_INLINE __emu::ull __brevll(__emu::ull x) { return __emu::join(__brev(x), __brev(x >> 32)); }

// Each of the selector's four digits picks one of the eight bytes.
__EMU_INLINE unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) {
    result |= (__emu::join(high, low) >> 8 * (selector >> 4 * i & 7) & 0xFF) << 8 * i;
  }
  return result;
}

__EMU_INLINE unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return __emu::join(high, low) << shift % 32 >> 32;
}
__EMU_INLINE unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return __emu::join(high, low) >> shift % 32;
}

// ---- Integers

__EMU_INLINE int __mul24(int a, int b) { return __emu::ll{int(a * 256U) >> 8} * (int(b * 256U) >> 8); }
__EMU_INLINE unsigned __umul24(unsigned a, unsigned b) { return (a & 0xFFFFFF) * (b & 0xFFFFFF); }
__EMU_INLINE int __mulhi(int a, int b) { return __emu::ll{a} * b >> 32; }
__EMU_INLINE unsigned __umulhi(unsigned a, unsigned b) { return __emu::ull{a} * b >> 32; }
__EMU_INLINE long long __mul64hi(long long a, long long b) { return __int128_t{a} * b >> 64; }
__EMU_INLINE __emu::ull __umul64hi(__emu::ull a, __emu::ull b) { return __uint128_t{a} * b >> 64; }
__EMU_INLINE int __hadd(int a, int b) { return (__emu::ll{a} + b) >> 1; }
__EMU_INLINE int __rhadd(int a, int b) { return (__emu::ll{a} + b + 1) >> 1; }
__EMU_INLINE unsigned __sad(int a, int b, unsigned sum) { return sum + max(a, b) - min(a, b); }
__EMU_INLINE unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + max(a, b) - min(a, b); }

// The dot product of four bytes with four, added to `sum`.
__EMU_INLINE int __dp4a(int a, int b, int sum) {
  for (int at = 0; at < 32; at += 8) {
    sum += static_cast<signed char>(a >> at) * static_cast<signed char>(b >> at);
  }
  return sum;
}
__EMU_INLINE unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  for (int at = 0; at < 32; at += 8) sum += (a >> at & 0xFF) * (b >> at & 0xFF);
  return sum;
}
