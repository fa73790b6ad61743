// The GPU's four ways to round, its conversions, and the functions that the C library lacks.
#pragma once

#include "core.h"

// A name that ends in _rn rounds to the nearest (ties to even), _rz towards zero, _ru up and _rd down.
#define __EMU_EACH_ROUNDING(X, ...) \
  X(rn, __VA_ARGS__) X(rz, __VA_ARGS__) X(ru, __VA_ARGS__) X(rd, __VA_ARGS__)

namespace __emu {

enum Rounding { rn, rz, ru, rd };

template <class T>
__EMU_INLINE T apply(char operation, T a, T b, T c) {
  switch (operation) {
    case '+':
      return a + b;
    case '-':
      return a - b;
    case '*':
      return a * b;
    case '/':
      return a / b;
    case 'r':
      return sizeof(T) == 4 ? __builtin_sqrtf(a) : __builtin_sqrt(a);
    default:
      return sizeof(T) == 4 ? __builtin_fmaf(a, b, c) : __builtin_fma(a, b, c);
  }
}

// These set the processor's rounding for one step. They exist for float and double.
template <class T>
T apply_rounded(Rounding rounding, char operation, T a, T b, T c);
template <class T>
T narrow(Rounding rounding, long double x);

template <class T>
__EMU_INLINE T calculate(Rounding rounding, char operation, T a, T b = 0, T c = 0) {
  return rounding == rn ? apply(operation, a, b, c) : apply_rounded(rounding, operation, a, b, c);
}

__EMU_INLINE double whole(Rounding rounding, double x) {
  if (rounding == rn) return __builtin_rint(x);
  return rounding == rz ? __builtin_trunc(x) : rounding == ru ? __builtin_ceil(x) : __builtin_floor(x);
}

// What is out of range saturates. NaN gives 0, or the top bit alone if either type has 64 bits.
template <class Integer, class T>
__EMU_INLINE Integer to_integer(Rounding rounding, T x) {
  constexpr Integer top_bit = static_cast<Integer>(1ULL << (8 * sizeof(Integer) - 1));
  constexpr Integer least = top_bit < 0 ? top_bit : 0, most = static_cast<Integer>(~least);
  if (__builtin_isnan(x)) return sizeof(Integer) == 8 || sizeof(T) == 8 ? top_bit : 0;
  const double rounded = whole(rounding, x);
  if (rounded <= static_cast<double>(least)) return least;
  return rounded >= static_cast<double>(most) ? most : static_cast<Integer>(rounded);
}

// Floats of 16 bits: a sign, the exponent and the fraction. Every NaN becomes 0x7FFF.
unsigned short encode16(Rounding rounding, double x, int exponent_bits);
float decode_half(unsigned short bits);

// a b + c, with its last bit set if it is inexact, so that rounding it again cannot mistake it for a tie.
double fma_to_odd(float a, float b, float c);

double inverse_erf(double y);
double inverse_erfc(double y);
double sin_pi(double x);
double cos_pi(double x);

}  // namespace __emu
