// The small layers. Names and initial values are PyTorch's, so weights move between the two as they are.
#pragma once

#include "autograd/ops.h"
#include "layers/module.h"

namespace fg {

namespace detail {

// What most layers hold.
struct WeightAndBias : Module {
  void list(Members& members) override {
    members.add("weight", weight);
    members.add("bias", bias);
  }

  Tensor weight, bias;
};

}  // namespace detail

struct LinearOptions {
  bool bias = true;
  double deviation = 0;     // if not 0, weights start normal with this deviation, and biases at 0
  bool transposed = false;  // the weight is stored [inputs, outputs], as in GPT-2
};

// Its weight is [outputs, inputs], and its bias [outputs].
struct Linear : detail::WeightAndBias {
  Linear(int64_t inputs, int64_t outputs, const LinearOptions& options = {});
  Tensor operator()(const Tensor& x) const {
    return linear(x, transposed ? transpose(weight, 0, 1) : weight, bias);
  }

  bool transposed;
};

// Images [n, channels, H, W] to a token for each square patch, [n, patches, width].
struct PatchEmbedding : detail::WeightAndBias {
  PatchEmbedding(int64_t channels, int64_t width, int64_t patch_size);
  Tensor operator()(const Tensor& images) const { return patch_conv(images, weight, bias); }
};

struct LayerNorm : detail::WeightAndBias {
  explicit LayerNorm(int64_t width, double epsilon = 1e-5);
  Tensor operator()(const Tensor& x) const { return layer_norm(x, weight, bias, epsilon); }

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
  void list(Members& members) override {
    members.add("0", first);  // places in a torch.nn.Sequential, where the ReLU is 1
    members.add("2", second);
  }

  Linear first, second;
};

// Adds sin(p w_i) to column 2i and cos(p w_i) to column 2i + 1 of token p, with w_i = 10000^(-2i / width).
struct SinusoidalPositions : Module {
  SinusoidalPositions(int64_t positions, int64_t width);
  Tensor operator()(const Tensor& tokens) const;  // [B, N, width]
  void list(Members& members) override { members.add("pos_embedding", table); }

  Tensor table;  // [positions, 1, width], not trained
};

// For attention that is written out: [..., N, heads e] as [..., heads, N, e], and q k^T / sqrt e of two such.
Tensor split_heads(const Tensor& x, int64_t heads);
Tensor head_scores(const Tensor& q, const Tensor& k);

}  // namespace fg
