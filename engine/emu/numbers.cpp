// The arithmetic behind include/emu/{rounding,arithmetic}.h that is too long to inline.
#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "engine/emu/include/emu/rounding.h"

namespace __emu {
namespace {

// `step` must read and write volatile values, or the compiler would move it past the change of mode.
template <class Step>
void with_rounding(Rounding rounding, Step step) {
  constexpr int kModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD};
  const int before = std::fegetround();
  std::fesetround(kModes[rounding]);
  step();
  std::fesetround(before);
}

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

// The x in [0, 32] at which the rising function f reaches y, by bisection over the bits of x.
template <class Function>
double solve(Function f, double y) {
  uint64_t low = 0, high = std::bit_cast<uint64_t>(32.0);
  while (low < high) {
    const uint64_t middle = low + (high - low) / 2;
    if (f(std::bit_cast<double>(middle)) < y) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return std::bit_cast<double>(low);
}

}  // namespace

template <class T>
T apply_rounded(Rounding rounding, char operation, T a, T b, T c) {
  volatile T value = a;
  with_rounding(rounding, [&] { value = apply<T>(operation, value, b, c); });
  return value;
}
template float apply_rounded(Rounding, char, float, float, float);
template double apply_rounded(Rounding, char, double, double, double);

template <class T>
T narrow(Rounding rounding, long double x) {
  const volatile long double wide = x;
  volatile T value = 0;
  with_rounding(rounding, [&] { value = static_cast<T>(wide); });
  return value;
}
template float narrow(Rounding, long double);
template double narrow(Rounding, long double);

unsigned short encode16(Rounding rounding, double x, int exponent_bits) {
  if (std::isnan(x)) return 0x7FFF;
  const int fraction_bits = 15 - exponent_bits, bias = (1 << (exponent_bits - 1)) - 1;
  const int sign = std::signbit(x) ? 0x8000 : 0, infinity = (2 * bias + 1) << fraction_bits;
  if (std::isinf(x)) return sign | infinity;

  // Count x in units of its last place. A count that rounds up to the next power of two carries into the
  // exponent.
  const int exponent = std::max(static_cast<int>(std::bit_cast<uint64_t>(x) >> 52 & 0x7FF) - 1023, 1 - bias);
  const double units = std::abs(whole(rounding, x * power_of_two(fraction_bits - exponent)));
  const int bits = ((exponent + bias - 1) << fraction_bits) + static_cast<int>(units);
  const bool towards_zero = rounding == rz || rounding == (sign != 0 ? ru : rd);
  return sign | std::min(bits, towards_zero ? infinity - 1 : infinity);
}

float decode_half(unsigned short bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  double size =
      exponent == 0 ? fraction * power_of_two(-24) : (1024 + fraction) * power_of_two(exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return static_cast<float>((bits & 0x8000) != 0 ? -size : size);
}

double fma_to_odd(float a, float b, float c) {
  const double product = double{a} * b, sum = product + c;  // the product is exact
  const double lost = std::abs(product) > std::abs(c) ? c - (sum - product) : product - (sum - c);
  if (lost == 0 || !std::isfinite(sum) || (std::bit_cast<uint64_t>(sum) & 1) != 0) return sum;
  return std::nextafter(sum, lost > 0 ? INFINITY : -INFINITY);
}

// erfc keeps its precision near the ends, and erf near 0.

double inverse_erfc(double y) {
  if (y > 1) return -inverse_erfc(2 - y);
  if (!(y > 0)) return y == 0 ? INFINITY : NAN;
  return y > 0.5 ? inverse_erf(1 - y) : solve([](double x) { return -std::erfc(x); }, -y);
}

double inverse_erf(double y) {
  const double size = std::abs(y);
  return std::copysign(
      size < 0.5 ? solve([](double x) { return std::erf(x); }, size) : inverse_erfc(1 - size), y);
}

// Reducing x before it meets pi makes whole and half turns exact.
double sin_pi(double x) {
  x = std::remainder(x, 2);
  return std::sin(std::numbers::pi * (std::abs(x) > 0.5 ? std::copysign(1 - std::abs(x), x) : x));
}
double cos_pi(double x) { return sin_pi(0.5 - std::abs(std::remainder(x, 2))); }

}  // namespace __emu
