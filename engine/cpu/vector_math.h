// exp and the normal distribution without branches or calls, so that loops over them vectorise.
// In float32 exp is within 2e-7 of its value, and normal_cdf within 4e-7. float64 uses the library.
#pragma once

#include <bit>

#include "engine/elementwise.h"

namespace fg::cpu {

struct VectorMath : fn::LibraryMath {
  using fn::LibraryMath::exp;
  using fn::LibraryMath::normal_cdf;

  // e^x = 2^n e^r with n = round(x / ln 2), so that |r| <= ln(2) / 2 and a short Taylor series is enough.
  FG_HOST_DEVICE static float exp(float x) {
    constexpr float kRound = 0x1.8p23F;  // adding it rounds to an integer, which lands in the low bits
    constexpr float kLn2High = 0.693359375F, kLn2Low = -2.12194440e-4F;  // n * kLn2High is exact
    x = x < -104 ? -104 : x;
    x = x > 89 ? 89 : x;
    const float shifted = x * 1.44269504F + kRound;
    const float n = shifted - kRound;
    const float r = x - n * kLn2High - n * kLn2Low;
    const float tail = 1.F / 24 + r * (1.F / 120 + r * (1.F / 720 + r * (1.F / 5040)));
    const float series = 1 + r * (1 + r * (1.F / 2 + r * (1.F / 6 + r * tail)));

    // 2^n in two factors, since 2^n alone may not be a normal float.
    const auto power =
        static_cast<int32_t>(std::bit_cast<uint32_t>(shifted) - std::bit_cast<uint32_t>(kRound));
    return series * power_of_two(power >> 1) * power_of_two(power - (power >> 1));
  }

  // Abramowitz and Stegun, formula 26.2.17.
  FG_HOST_DEVICE static float normal_cdf(float x) {
    const float t = 1 / (1 + 0.2316419F * std::abs(x));
    const float series =
        t *
        (0.319381530F + t * (-0.356563782F + t * (1.781477937F + t * (-1.821255978F + t * 1.330274429F))));
    const float upper_tail = 0.39894228F * exp(-x * x / 2) * series;
    return x < 0 ? upper_tail : 1 - upper_tail;
  }

 private:
  FG_HOST_DEVICE static float power_of_two(int32_t n) {
    return std::bit_cast<float>(static_cast<uint32_t>(n + 127) << 23);
  }
};

}  // namespace fg::cpu
