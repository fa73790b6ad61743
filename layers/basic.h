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

// A layer refuses what it cannot honour when it is built, and under its own name.
void require_sizes(const char* layer, const Shape& sizes);
void require_rate(const char* layer, double rate);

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
  explicit Dropout(double rate);
  Tensor operator()(const Tensor& x) const { return training() ? dropout(x, rate) : x; }
  void list(Members&) override {}

  double rate;
};

// A learned row for each index: int64 [...] to [..., width].
struct Embedding : Module {
  Embedding(int64_t count, int64_t width);
  Tensor operator()(const Tensor& indices) const;
  void list(Members& members) override { members.add("weight", weight); }

  Tensor weight;  // [count, width]
};

// One layer of gated recurrent units (Cho et al., 2014).
struct Gru : Module {
  Gru(int64_t inputs, int64_t hidden);
  // x [B, T, inputs] to the state after each step, [B, T, hidden]. The state before is [B, hidden], or zeros.
  Tensor operator()(const Tensor& x, const Tensor& before = {}) const;
  void list(Members& members) override;

  Tensor weight_ih, weight_hh;  // [3 hidden, inputs], [3 hidden, hidden]: reset, update, candidate
  Tensor bias_ih, bias_hh;
};

// Layers and functions of one tensor, in a row: Sequential model{Linear(2, 8), tanh, Linear(8, 1)}.
class Sequential : public Module {
  // It holds its layer by value, as any module holds its members.
  struct Step {
    Step(Tensor (*function)(const Tensor&)) : call(function) {}  // chooses among overloads, as of tanh
    template <std::invocable<const Tensor&> Layer>
    Step(Layer layer) {
      static_assert(!std::derived_from<std::remove_cvref_t<std::unwrap_reference_t<Layer>>, Module> ||
                        std::derived_from<Layer, Module>,
                    "Give Sequential the layer itself, and not std::ref. The copy shares its weights.");
      const int64_t copied = detail::modules_copied;
      call = std::move(layer);
      if constexpr (std::derived_from<Layer, Module>) {
        module_in = [](const Step& step) -> const Module* { return step.call.target<Layer>(); };
      } else if (detail::modules_copied != copied) {
        throw Error(
            "Sequential: a function holds a layer, which would never be trained or saved. Write that step as "
            "a Module that lists the layer.");
      }
    }

    std::function<Tensor(const Tensor&)> call;
    const Module* (*module_in)(const Step&) = [](const Step&) -> const Module* { return nullptr; };
  };
  std::vector<Step> steps_;

 public:
  Sequential(std::initializer_list<Step> steps) : steps_(steps) {}
  template <std::invocable<const Tensor&>... Layers>
  explicit Sequential(Layers... layers) : steps_{Step(std::move(layers))...} {}

  void push_back(Step step) { steps_.push_back(std::move(step)); }
  Tensor operator()(Tensor x) const;
  void list(Members& members) override;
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
