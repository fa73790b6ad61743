// The layers of convolutional networks. Names and initial values are PyTorch's.
#pragma once

#include "layers/basic.h"

namespace fg {

namespace detail {

// The weight is [outputs, inputs / groups, and the size along each axis].
template <int Axes>
struct Conv : WeightAndBias {
  Conv(int64_t inputs, int64_t outputs, int64_t size, const ConvOptions& options = {}, bool bias = true);
  Tensor operator()(const Tensor& x) const { return (Axes == 1 ? conv1d : conv2d)(x, weight, bias, options); }

  ConvOptions options;
};

}  // namespace detail

using Conv1d = detail::Conv<1>;  // of [N, C, L]
using Conv2d = detail::Conv<2>;  // of [N, C, H, W]

// Normalises each channel of [N, C, ...]: in training by the batch's statistics, and otherwise by the running
// averages of those.
struct BatchNorm : detail::WeightAndBias {
  explicit BatchNorm(int64_t channels, double epsilon = 1e-5, double momentum = 0.1);
  Tensor operator()(const Tensor& x) const;
  Tensor with_relu(const Tensor& x, const Tensor& residual = {}) const;  // relu(norm(x) + residual), fused
  void list(Members& members) override;

  Tensor running_mean, running_var;  // saved, but not trained
  double epsilon, momentum;
};

}  // namespace fg
