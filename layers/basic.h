// The small layers. Names and initial values are PyTorch's, so weights move between the two as they are.
#pragma once

#include "autograd/ops.h"
#include "layers/module.h"

namespace fg {

struct Linear : Module {
  Linear(int64_t inputs, int64_t outputs);
  Tensor operator()(const Tensor& x) const { return linear(x, weight, bias); }
  void list(Members& members) override;

  Tensor weight, bias;  // [outputs, inputs], [outputs]
};

struct LayerNorm : Module {
  explicit LayerNorm(int64_t width, double epsilon = 1e-5);
  Tensor operator()(const Tensor& x) const { return layer_norm(x, weight, bias, epsilon); }
  void list(Members& members) override;

  Tensor weight, bias;
  double epsilon;
};

struct Dropout : Module {
  explicit Dropout(double rate) : rate(rate) {}
  Tensor operator()(const Tensor& x) const { return training() ? dropout(x, rate) : x; }
  void list(Members&) override {}

  double rate;
};

// Linear, ReLU, Linear.
struct Mlp : Module {
  Mlp(int64_t inputs, int64_t hidden, int64_t outputs) : first(inputs, hidden), second(hidden, outputs) {}
  Tensor operator()(const Tensor& x) const { return second(relu(first(x))); }
  void list(Members& members) override;

  Linear first, second;
};

// Adds sin(p w_i) to column 2i and cos(p w_i) to column 2i + 1 of token p, with w_i = 10000^(-2i / width).
struct SinusoidalPositions : Module {
  SinusoidalPositions(int64_t positions, int64_t width);
  Tensor operator()(const Tensor& tokens) const;  // [B, N, width]
  void list(Members& members) override;

  Tensor table;  // [positions, 1, width], not trained
};

}  // namespace fg
