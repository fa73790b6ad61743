// The arithmetic of one element of a kernel, shared by every device.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "engine/host_device.h"

namespace fg {

// A long sum is kept in float64, or exactly in int64.
template <class T>
using Accumulator = std::conditional_t<std::is_integral_v<T>, int64_t, double>;

// The order of top_k, max and min. The lower index wins a tie.
struct Order {
  template <class T>
  FG_HOST_DEVICE bool before(T a, int64_t index_a, T b, int64_t index_b) const {
    const bool a_is_nan = is_nan(a), b_is_nan = is_nan(b);
    if (a_is_nan != b_is_nan) return a_is_nan == nan_first;
    if (a_is_nan || a == b) return index_a < index_b;
    return (a > b) == largest_first;
  }

  bool largest_first, nan_first;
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
