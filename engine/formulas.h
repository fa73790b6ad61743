// The arithmetic of one element of a loss or an optimiser, shared by every device.
#pragma once

#include <cmath>

#include "engine/host_device.h"

namespace fg {

// One class of the focal loss, from ln p, its target y and its exponent g. With q = 1 - p:
//   loss = -y q^g ln p        weight = -d loss / d ln p = y q^g (1 - g p ln p / q)
// q comes from expm1 and has a floor, so both stay finite when p rounds to 1.
template <class T>
struct FocalTerm {
  FG_HOST_DEVICE FocalTerm(T log_p, T y, T g) {
    if (y == 0) return;
    const T q = std::fmax(-std::expm1(log_p), T(1e-30));
    const T focus = y * std::pow(q, g);
    loss = -focus * log_p;
    weight = focus * (1 - g * std::exp(log_p) * log_p / q);
  }

  T loss = 0, weight = 0;
};

// How a class's gradient as a positive compares with its gradient as a negative.
template <class T>
FG_HOST_DEVICE T gradient_ratio(T positive, T negative, bool capped) {
  const T ratio = positive / (negative + T(1e-10));
  return capped ? std::fmin(ratio, T(1)) : ratio;
}

// Near 1 for a class that is well served and near 0 for a starved one, from the range and mean of all ratios
// g.
template <class T>
FG_HOST_DEVICE T focal_ratio(T g, T low, T high, T mean, bool capped) {
  const T spread = high > low ? high - low : 1;
  const T centre = capped ? mean : (mean - low) / spread;
  return 1 / (1 + std::exp(centre - (g - low) / spread));
}

// Step k of Adam. `l2` decays through the gradient (Adam), `shrink` decays the weight itself (AdamW).
struct AdamStep {
  double rate;  // lr / (1 - beta1^k)
  double beta1, beta2, epsilon;
  double unbias;  // 1 / sqrt(1 - beta2^k)
  double l2, shrink;

  template <class T>
  FG_HOST_DEVICE void operator()(T& weight, T gradient, T& mean, T& square) const {
    const T d = gradient + T(l2) * weight;
    mean = T(beta1) * mean + T(1 - beta1) * d;
    square = T(beta2) * square + T(1 - beta2) * d * d;
    weight = T(shrink) * weight - T(rate) * mean / (std::sqrt(square) * T(unbias) + T(epsilon));
  }
};

struct SgdStep {
  double rate, momentum, l2;
  bool nesterov;

  template <class T>
  FG_HOST_DEVICE void operator()(T& weight, T gradient, T& velocity) const {
    const T d = gradient + T(l2) * weight;
    velocity = T(momentum) * velocity + d;
    weight -= T(rate) * (nesterov ? d + T(momentum) * velocity : velocity);
  }
};

}  // namespace fg
