// Elementwise functions and their derivatives, each written once for every device.
// `math` supplies exp and the normal distribution: the library's, or the tuned CPU's polynomials.
#pragma once

#include <cmath>
#include <variant>

#include "engine/bfloat16.h"
#include "engine/host_device.h"

namespace fg::fn {

struct LibraryMath {
  template <class T>
  FG_HOST_DEVICE static T exp(T x) {
    return std::exp(x);
  }
  template <class T>
  FG_HOST_DEVICE static T normal_cdf(T x) {
    return std::erfc(-x * T(0.7071067811865476)) / 2;
  }
};

// clang-format off
#define FG_FUNCTION template <class Math, class T> FG_HOST_DEVICE T

// ---- One argument: y = value(x), and dy/dx = slope(x).

struct Relu {
  static constexpr bool kIsGate = true;
  FG_FUNCTION value(Math, T x) const { return x < 0 ? 0 : x; }  // in this order, NaN stays NaN
  FG_FUNCTION slope(Math, T x) const { return x > 0 ? 1 : 0; }
};

// The exact form x * Phi(x), whose slope is Phi(x) + x * phi(x).
struct Gelu {
  FG_FUNCTION value(Math math, T x) const { return x * math.normal_cdf(x); }
  FG_FUNCTION slope(Math math, T x) const {
    return math.normal_cdf(x) + x * T(0.3989422804014327) * math.exp(-x * x / 2);
  }
};

// GPT-2's approximation x (1 + tanh u) / 2 with u = sqrt(2 / pi) (x + 0.044715 x^3), which is x sigmoid(2u).
struct GeluTanh {
  static constexpr double kLinear = 1.5957691216057308, kCubic = 0.044715 * kLinear;
  FG_FUNCTION gate(Math math, T x) const { return 1 / (1 + math.exp(-x * (T(kLinear) + T(kCubic) * x * x))); }
  FG_FUNCTION value(Math math, T x) const { return x * gate(math, x); }
  FG_FUNCTION slope(Math math, T x) const {
    const T s = gate(math, x);
    return s + s * (1 - s) * x * (T(kLinear) + T(3 * kCubic) * x * x);
  }
};

struct Sigmoid {
  FG_FUNCTION value(Math math, T x) const { return 1 / (1 + math.exp(-x)); }
  FG_FUNCTION slope(Math math, T x) const { return value(math, x) * value(math, -x); }
};

// x sigmoid(x)
struct Silu {
  FG_FUNCTION value(Math math, T x) const { return x * Sigmoid{}.value(math, x); }
  FG_FUNCTION slope(Math math, T x) const { return Sigmoid{}.value(math, x) + x * Sigmoid{}.slope(math, x); }
};

// tanh x = 2 sigmoid(2x) - 1, which gives a slope that is exact even where 1 - tanh^2 rounds to 0.
struct Tanh {
  FG_FUNCTION value(Math, T x) const { return std::tanh(x); }
  FG_FUNCTION slope(Math math, T x) const { return 4 * Sigmoid{}.slope(math, 2 * x); }
};

struct Pow {
  double p;
  FG_FUNCTION value(Math, T x) const { return p == 2 ? x * x : std::pow(x, T(p)); }
  FG_FUNCTION slope(Math, T x) const { return p == 0 ? 0 : T(p) * (p == 2 ? x : std::pow(x, T(p - 1))); }
};

struct Exp {
  FG_FUNCTION value(Math math, T x) const { return math.exp(x); }
  FG_FUNCTION slope(Math math, T x) const { return math.exp(x); }
};

// e^x - 1, with all its digits near 0.
struct Expm1 {
  FG_FUNCTION value(Math, T x) const { return std::expm1(x); }
  FG_FUNCTION slope(Math math, T x) const { return math.exp(x); }
};

struct Log {
  FG_FUNCTION value(Math, T x) const { return std::log(x); }
  FG_FUNCTION slope(Math, T x) const { return 1 / x; }
};

struct Sqrt {
  FG_FUNCTION value(Math, T x) const { return std::sqrt(x); }
  FG_FUNCTION slope(Math, T x) const { return 1 / (2 * std::sqrt(x)); }
};

struct Sin {
  FG_FUNCTION value(Math, T x) const { return std::sin(x); }
  FG_FUNCTION slope(Math, T x) const { return std::cos(x); }
};

struct Cos {
  FG_FUNCTION value(Math, T x) const { return std::cos(x); }
  FG_FUNCTION slope(Math, T x) const { return -std::sin(x); }
};

struct Abs {
  FG_FUNCTION value(Math, T x) const { return std::abs(x); }
  FG_FUNCTION slope(Math, T x) const { return T(x > 0) - T(x < 0); }
};

struct Clamp {
  static constexpr bool kIsGate = true;
  double low, high;
  FG_FUNCTION value(Math, T x) const { return x < T(low) ? T(low) : x > T(high) ? T(high) : x; }
  FG_FUNCTION slope(Math, T x) const { return x >= T(low) && x <= T(high) ? 1 : 0; }
};

// ln(1 + e^x), which is -ln(sigmoid(-x)).
struct Softplus {
  FG_FUNCTION value(Math math, T x) const { return Relu{}.value(math, x) + std::log1p(math.exp(-std::abs(x))); }
  FG_FUNCTION slope(Math math, T x) const { return Sigmoid{}.value(math, x); }
};

// ---- What the map kernel runs: out = f(math, a, b). A function of one argument ignores b.

template <class F> struct Forward  { F f = {}; FG_FUNCTION operator()(Math math, T x, T)    const { return f.value(math, x); } };

// A gate has the slope 1 or 0. Where it is shut it stops even an infinite dy, as in sqrt(relu(x)).
template <class F> struct Backward {
  F f = {};
  FG_FUNCTION operator()(Math math, T x, T dy) const {
    if constexpr (requires { F::kIsGate; }) return f.slope(math, x) != 0 ? dy : 0;
    return dy * f.slope(math, x);
  }
};

struct Copy     { FG_FUNCTION operator()(Math, T a, T)   const { return a; } };
struct Add      { FG_FUNCTION operator()(Math, T a, T b) const { return a + b; } };
struct Subtract { FG_FUNCTION operator()(Math, T a, T b) const { return a - b; } };
struct Multiply { FG_FUNCTION operator()(Math, T a, T b) const { return a * b; } };
struct Divide   { FG_FUNCTION operator()(Math, T a, T b) const { return a / b; } };

struct Fill {
  double value;
  FG_FUNCTION operator()(Math, T, T) const { return T(value); }
};

struct Affine {
  double scale, shift = 0;
  FG_FUNCTION operator()(Math, T a, T) const { return a * T(scale) + T(shift); }
};

// A product with 1 / divisor would round twice: 41 * (1 / 41) is less than 1.
struct DivideBy {
  double divisor;
  FG_FUNCTION operator()(Math, T a, T) const { return a / T(divisor); }
};

// A NaN in either gives NaN.
struct Maximum { FG_FUNCTION operator()(Math, T a, T b) const { return a > b || is_nan(a) ? a : b; } };
struct Minimum { FG_FUNCTION operator()(Math, T a, T b) const { return a < b || is_nan(a) ? a : b; } };
struct Greater { FG_FUNCTION operator()(Math, T a, T b) const { return a > b ? 1 : 0; } };
struct Equal   { FG_FUNCTION operator()(Math, T a, T b) const { return a == b ? 1 : 0; } };

// a where the mask is not 0, or with `on` false where it is. Unlike a product, it leaves a NaN behind.
struct Select {
  bool on = true;
  double otherwise = 0;
  FG_FUNCTION operator()(Math, T a, T mask) const { return (mask != 0) == on ? a : T(otherwise); }
};

// Two uniform numbers in [0, 1) make one standard normal number.
struct BoxMuller {
  FG_FUNCTION operator()(Math, T u, T v) const {
    return std::sqrt(-2 * std::log(1 - u)) * std::cos(T(6.283185307179586) * v);
  }
};

struct ToBfloat16 {
  FG_FUNCTION operator()(Math, T a, T) const { return rounded_to_bfloat16(static_cast<float>(a)); }
};

#undef FG_FUNCTION
// clang-format on

template <class... Unary>
using MapFunctions =
    std::variant<Copy, Add, Subtract, Multiply, Divide, DivideBy, Fill, Affine, Maximum, Minimum, Greater,
                 Equal, Select, BoxMuller, ToBfloat16, Forward<Unary>..., Backward<Unary>...>;

// Every device compiles its map kernel for each function listed here.
using Map = MapFunctions<Relu, Gelu, GeluTanh, Sigmoid, Silu, Tanh, Pow, Exp, Expm1, Log, Sqrt, Sin, Cos, Abs,
                         Clamp, Softplus>;

template <class F, class... List>
inline constexpr bool kIsOneOf = (std::is_same_v<F, List> || ...);

// These are compiled for int64 too.
template <class F>
inline constexpr bool kTakesIntegers = kIsOneOf<F, Copy, Add, Subtract, Multiply, Fill, Affine, Maximum,
                                                Minimum, Greater, Equal, Select, Forward<Relu>, Forward<Abs>>;

}  // namespace fg::fn
