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

// Element i of an optimiser step.
template <class Step, class T>
struct UpdateView {
  FG_HOST_DEVICE void apply(int64_t i) const {
    T w = weight[i], state[Step::kSlots];
    for (int slot = 0; slot < Step::kSlots; ++slot) state[slot] = slots[slot][i];
    step(w, gradient[i], state);
    weight[i] = w;
    for (int slot = 0; slot < Step::kSlots; ++slot) slots[slot][i] = state[slot];
  }

  Step step;
  int64_t count;
  const T* gradient;
  T *weight, *slots[Step::kSlots];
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
