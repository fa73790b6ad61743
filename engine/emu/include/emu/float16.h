// half and bfloat16 differ only in how many of their 16 bits hold the exponent: 5 or 8. An operation is done
// in a wider type and rounded once, which gives the GPU's result.
#pragma once

#include <math.h>

#include "../cuda_runtime.h"
#include "rounding.h"

namespace __emu {

template <int ExponentBits>
struct Float16 {
  struct Raw {
    unsigned short x;
  };

  Float16() = default;
  __EMU_INLINE constexpr Float16(Raw raw) : bits(raw.x) {}
  __EMU_INLINE Float16(double x, Rounding rounding) : bits(encode16(rounding, x, ExponentBits)) {}
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>>
  __EMU_INLINE Float16(T x) : Float16(x, rn) {}
  template <int Other>
  __EMU_INLINE explicit Float16(Float16<Other> x) : Float16(float{x}) {}

  __EMU_INLINE operator Raw() const { return {bits}; }
  __EMU_INLINE operator float() const {
    return ExponentBits == 8 ? __builtin_bit_cast(float, unsigned{bits} << 16) : decode_half(bits);
  }
  template <class T, class = std::enable_if_t<std::is_integral_v<T> && !std::is_same_v<T, bool>>>
  __EMU_INLINE explicit operator T() const {
    return to_integer<T>(rz, float{*this});
  }

  unsigned short bits;
};

template <class T>
struct alignas(4) Pair {
  Pair() = default;
  __EMU_INLINE constexpr Pair(T x, T y) : x(x), y(y) {}
  T x, y;
};

}  // namespace __emu

// The macros below define each function for one type T, and for its pair T2.
// NOLINTBEGIN(bugprone-macro-parentheses): their arguments are types and operators

#define __EMU_ARITHMETIC16(T, T2, sign, name, name2)                                 \
  __EMU_INLINE T operator sign(T a, T b) { return float{a} sign float{b}; }          \
  __EMU_INLINE T2 operator sign(T2 a, T2 b) { return {a.x sign b.x, a.y sign b.y}; } \
  __EMU_INLINE T& operator sign##=(T& a, T b) { return a = a sign b; }               \
  __EMU_INLINE T2& operator sign##=(T2& a, T2 b) { return a = a sign b; }            \
  __EMU_INLINE T name(T a, T b) { return a sign b; }                                 \
  __EMU_INLINE T2 name2(T2 a, T2 b) { return a sign b; }                             \
  __EMU_INLINE T name##_rn(T a, T b) { return a sign b; }                            \
  __EMU_INLINE T name##_sat(T a, T b) { return fminf(fmaxf(a sign b, 0), 1); }

// With NaN, all are false but the operator !=.
#define __EMU_COMPARISON16(T, T2, sign, name)                                                     \
  __EMU_INLINE bool operator sign(T a, T b) { return float{a} sign float{b}; }                    \
  __EMU_INLINE bool operator sign(T2 a, T2 b) { return a.x sign b.x && a.y sign b.y; }            \
  __EMU_INLINE bool __h##name(T a, T b) { return a sign b && !__hisnan(a) && !__hisnan(b); }      \
  __EMU_INLINE T2 __h##name##2(T2 a, T2 b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; } \
  __EMU_INLINE bool __hb##name##2(T2 a, T2 b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }

#define __EMU_FUNCTION16(T, T2, name, name2, formula) \
  __EMU_INLINE T name(T a) {                          \
    const double x = float{a};                        \
    return formula;                                   \
  }                                                   \
  __EMU_INLINE T2 name2(T2 a) { return {name(a.x), name(a.y)}; }
#define __EMU_MATH16(T, T2, name) __EMU_FUNCTION16(T, T2, h##name, h2##name, name(x))

#define __EMU_INTEGER16(r, T, word, name, Integer)         \
  __EMU_INLINE Integer __##word##2##name##_##r(T a) {      \
    return __emu::to_integer<Integer>(__emu::r, float{a}); \
  }                                                        \
  __EMU_INLINE T __##name##2##word##_##r(Integer x) { return T(x, __emu::r); }
#define __EMU_CONVERSIONS16(r, T, word)                                   \
  __EMU_INLINE T __float2##word##_##r(float x) { return T(x, __emu::r); } \
  __EMU_INTEGER16(r, T, word, short, short)                               \
  __EMU_INTEGER16(r, T, word, ushort, unsigned short)                     \
  __EMU_INTEGER16(r, T, word, int, int)                                   \
  __EMU_INTEGER16(r, T, word, uint, unsigned)                             \
  __EMU_INTEGER16(r, T, word, ll, long long) __EMU_INTEGER16(r, T, word, ull, unsigned long long)

#ifdef __CUDACC__
#define __EMU_ATOMICS16(T, T2) \
  __EMU_ATOMIC(atomicAdd, T, old + value) __EMU_ATOMIC(atomicAdd, T2, old + value)
#else
#define __EMU_ATOMICS16(T, T2)
#endif

// clang-format off
#define __EMU_FLOAT16(T, T2, word)                                                                          \
  __EMU_EACH_ROUNDING(__EMU_CONVERSIONS16, T, word)                                                         \
  __EMU_INLINE T __float2##word(float x) { return x; }                                                      \
  __EMU_INLINE T __double2##word(double x) { return x; }                                                    \
  __EMU_INLINE float __##word##2float(T a) { return a; }                                                    \
  __EMU_INLINE short __##word##_as_short(T a) { return a.bits; }                                            \
  __EMU_INLINE unsigned short __##word##_as_ushort(T a) { return a.bits; }                                  \
  __EMU_INLINE T __ushort_as_##word(unsigned short bits) { return T::Raw{bits}; }                           \
  __EMU_INLINE T __short_as_##word(short bits) { return __ushort_as_##word(bits); }                         \
                                                                                                            \
  __EMU_INLINE T2 make_##word##2(T x, T y) { return {x, y}; }                                               \
  __EMU_INLINE T2 __halves2##word##2(T x, T y) { return {x, y}; }                                           \
  __EMU_INLINE T2 __##word##2##word##2(T a) { return {a, a}; }                                              \
  __EMU_INLINE T2 __float2##word##2_rn(float x) { return {x, x}; }                                          \
  __EMU_INLINE T2 __floats2##word##2_rn(float x, float y) { return {x, y}; }                                \
  __EMU_INLINE T2 __float22##word##2_rn(float2 a) { return {a.x, a.y}; }                                    \
  __EMU_INLINE float2 __##word##22float2(T2 a) { return {a.x, a.y}; }                                       \
  __EMU_INLINE T __low2##word(T2 a) { return a.x; }                                                         \
  __EMU_INLINE T __high2##word(T2 a) { return a.y; }                                                        \
  __EMU_INLINE float __low2float(T2 a) { return a.x; }                                                      \
  __EMU_INLINE float __high2float(T2 a) { return a.y; }                                                     \
  __EMU_INLINE T2 __low2##word##2(T2 a) { return {a.x, a.x}; }                                              \
  __EMU_INLINE T2 __high2##word##2(T2 a) { return {a.y, a.y}; }                                             \
  __EMU_INLINE T2 __lows2##word##2(T2 a, T2 b) { return {a.x, b.x}; }                                       \
  __EMU_INLINE T2 __highs2##word##2(T2 a, T2 b) { return {a.y, b.y}; }                                      \
  __EMU_INLINE T2 __lowhigh2highlow(T2 a) { return {a.y, a.x}; }                                            \
                                                                                                            \
  __EMU_INLINE bool __hisnan(T a) { return isnan(float{a}); }                                               \
  __EMU_INLINE int __hisinf(T a) { return __builtin_isinf_sign(float{a}); }                                 \
  __EMU_ARITHMETIC16(T, T2, +, __hadd, __hadd2) __EMU_ARITHMETIC16(T, T2, -, __hsub, __hsub2)               \
  __EMU_ARITHMETIC16(T, T2, *, __hmul, __hmul2) __EMU_ARITHMETIC16(T, T2, /, __hdiv, __h2div)               \
  __EMU_COMPARISON16(T, T2, ==, eq) __EMU_COMPARISON16(T, T2, <, lt) __EMU_COMPARISON16(T, T2, <=, le)      \
  __EMU_COMPARISON16(T, T2, !=, ne) __EMU_COMPARISON16(T, T2, >, gt) __EMU_COMPARISON16(T, T2, >=, ge)      \
  __EMU_FUNCTION16(T, T2, __hneg, __hneg2, -x) __EMU_FUNCTION16(T, T2, __habs, __habs2, fabs(x))            \
  __EMU_FUNCTION16(T, T2, hrcp, h2rcp, 1 / x) __EMU_FUNCTION16(T, T2, hrsqrt, h2rsqrt, 1 / sqrt(x))         \
  __EMU_MATH16(T, T2, sqrt) __EMU_MATH16(T, T2, sin) __EMU_MATH16(T, T2, cos) __EMU_MATH16(T, T2, tanh)     \
  __EMU_MATH16(T, T2, exp) __EMU_MATH16(T, T2, exp2) __EMU_MATH16(T, T2, exp10)                             \
  __EMU_MATH16(T, T2, log) __EMU_MATH16(T, T2, log2) __EMU_MATH16(T, T2, log10)                             \
  __EMU_MATH16(T, T2, ceil) __EMU_MATH16(T, T2, floor) __EMU_MATH16(T, T2, trunc) __EMU_MATH16(T, T2, rint) \
  __EMU_INLINE T operator+(T a) { return a; }                                                               \
  __EMU_INLINE T operator-(T a) { return __hneg(a); }                                                       \
  __EMU_INLINE T2 operator-(T2 a) { return __hneg2(a); }                                                    \
  __EMU_INLINE T& operator++(T& a) { return a += T(1); }                                                    \
  __EMU_INLINE T& operator--(T& a) { return a -= T(1); }                                                    \
  __EMU_INLINE T operator++(T& a, int) { const T old = a; ++a; return old; }                                \
  __EMU_INLINE T operator--(T& a, int) { const T old = a; --a; return old; }                                \
  __EMU_INLINE T __hmin(T a, T b) { return fminf(a, b); }                                                   \
  __EMU_INLINE T __hmax(T a, T b) { return fmaxf(a, b); }                                                   \
  __EMU_INLINE T2 __hmin2(T2 a, T2 b) { return {__hmin(a.x, b.x), __hmin(a.y, b.y)}; }                      \
  __EMU_INLINE T2 __hmax2(T2 a, T2 b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }                      \
  __EMU_INLINE T __hfma(T a, T b, T c) { return __emu::fma_to_odd(a, b, c); }                               \
  __EMU_INLINE T2 __hfma2(T2 a, T2 b, T2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }      \
  __EMU_ATOMICS16(T, T2)
// clang-format on
// NOLINTEND(bugprone-macro-parentheses)
