// The arithmetic of one element of a kernel, shared by every device.
#pragma once

#include <cmath>
#include <cstdint>

#include "engine/host_device.h"

namespace fg {

// The row of a table that an index names, or -1 if there is none.
template <class T>
FG_HOST_DEVICE int64_t row_at(T index, int64_t rows) {
  return index >= 0 && index < T(rows) && index == std::floor(index) ? static_cast<int64_t>(index) : -1;
}

// The order of top-k: larger values first, the lower index on a tie, and NaN last.
template <class T>
struct Ranked {
  FG_HOST_DEVICE Ranked(T x, int64_t index) : value(std::isnan(x) ? T(-INFINITY) : x), index(index) {}
  FG_HOST_DEVICE bool before(const Ranked& other) const {
    return value > other.value || (value == other.value && index < other.index);
  }

  T value;
  int64_t index;
};

// The rows that one step of a scan writes and reads, and the factor between them.
struct ScanStep {
  FG_HOST_DEVICE ScanStep(int64_t step, int64_t steps, bool reverse)
      : now(reverse ? steps - 1 - step : step),
        last(reverse ? now + 1 : now - 1),
        factor(reverse ? now : last) {}
  int64_t now, last, factor;
};

// The L1 or L2 length of a row, with a floor.
struct Norm {
  template <class T>
  FG_HOST_DEVICE T term(T x) const {
    return p == 1 ? std::abs(x) : x * x;
  }
  template <class T>
  FG_HOST_DEVICE T length(T sum_of_terms) const {
    const T exact = p == 1 ? sum_of_terms : std::sqrt(sum_of_terms);
    return exact < T(floor) ? T(floor) : exact;
  }
  template <class T>
  FG_HOST_DEVICE T gradient(T y, T dy, T dy_dot_y, T length) const {
    const T slope = p == 1 ? T(y > 0) - T(y < 0) : y;
    return (dy - (length > T(floor) ? slope * dy_dot_y : 0)) / length;
  }

  int p;
  double floor;
};

// One class of the focal loss, from ln p, its target y and its exponent g. With q = 1 - p:
//   loss = -y q^g ln p        weight = -d loss / d ln p = y q^g (1 - g p ln p / q)
// q comes from expm1 and has a floor, so both stay finite when p rounds to 1.
template <class T>
struct FocalTerm {
  FG_HOST_DEVICE FocalTerm(T log_p, T y, T g) {
    if (y == 0) return;
    // <lab 9 focal>
    const T q = std::fmax(-std::expm1(log_p), T(1e-30));
    const T focus = y * std::pow(q, g);
    loss = -focus * log_p;
    weight = focus * (1 - g * std::exp(log_p) * log_p / q);
    // </lab>
  }

  T loss = 0, weight = 0;
};

// How a class's gradient as a positive compares with its gradient as a negative.
template <class T>
FG_HOST_DEVICE T gradient_ratio(T positive, T negative, bool capped) {
  const T ratio = positive / (negative + T(1e-10));
  return capped ? std::fmin(ratio, T(1)) : ratio;
}

// Near 1 for a class that is well served and near 0 for a starved one,
// from the range and mean of all ratios g.
template <class T>
FG_HOST_DEVICE T focal_ratio(T g, T low, T high, T mean, bool capped) {
  // <lab 9 ratio>
  const T spread = high > low ? high - low : 1;
  const T centre = capped ? mean : (mean - low) / spread;
  return 1 / (1 + std::exp(centre - (g - low) / spread));
  // </lab>
}

// Element i of an optimiser step. `Read` and `Write` are pointers on the CPU, and spans in a CUDA kernel.
template <class Step, class T, class Read, class Write>
struct UpdateView {
  FG_HOST_DEVICE void apply(int64_t i) const {
    T w = weight[i], state[Step::kSlots];
    for (int slot = 0; slot < Step::kSlots; ++slot) state[slot] = slots[slot][i];
    step(w, T(gradient[i]), state);
    weight[i] = w;
    for (int slot = 0; slot < Step::kSlots; ++slot) slots[slot][i] = state[slot];
  }

  Step step;
  int64_t count;
  Read gradient;
  Write weight, slots[Step::kSlots];
};

// Step k of Adam. `l2` decays through the gradient (Adam), `shrink` decays the weight itself (AdamW).
struct AdamStep {
  static constexpr int kSlots = 2;  // the mean and the mean square of the gradient

  double rate;  // lr / (1 - beta1^k)
  double beta1, beta2, epsilon;
  double unbias;  // 1 / sqrt(1 - beta2^k)
  double l2, shrink;

  template <class T>
  FG_HOST_DEVICE void operator()(T& weight, T gradient, T (&slots)[kSlots]) const {
    T &mean = slots[0], &square = slots[1];
    // <lab 8 adam>
    const T d = gradient + T(l2) * weight;
    mean = T(beta1) * mean + T(1 - beta1) * d;
    square = T(beta2) * square + T(1 - beta2) * d * d;
    weight = T(shrink) * weight - T(rate) * mean / (std::sqrt(square) * T(unbias) + T(epsilon));
    // </lab>
  }
};

struct SgdStep {
  static constexpr int kSlots = 1;  // the velocity

  double rate, momentum, l2;
  bool nesterov;

  template <class T>
  FG_HOST_DEVICE void operator()(T& weight, T gradient, T (&slots)[kSlots]) const {
    T& velocity = slots[0];
    // <lab 8 sgd>
    const T d = gradient + T(l2) * weight;
    velocity = T(momentum) * velocity + d;
    weight -= T(rate) * (nesterov ? d + T(momentum) * velocity : velocity);
    // </lab>
  }
};

}  // namespace fg
