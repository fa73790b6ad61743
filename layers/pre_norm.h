// The transformer block with LayerNorm before each branch. ViT (Dosovitskiy et al., 2021) and GPT-2 (Radford
// et al., 2019) both stack it.
#pragma once

#include <cmath>

#include "layers/basic.h"

namespace fg {

struct BlockOptions {
  int64_t width, heads = 1;
  bool gpt2 = false;  // causal, with the tanh form of GELU, and under GPT-2's names in place of timm's
  double epsilon = 1e-5, dropout = 0;
  LinearOptions into_branch = {}, out_of_branch = {};
  bool layer_scale = false;  // each branch is multiplied by a learnt factor for each channel, as in DINOv2
};

// A stack of `depth` blocks adds twice that many branches to the stream, so each starts that much weaker.
inline BlockOptions gpt2_block(int64_t width, int64_t heads, int64_t depth, double dropout) {
  BlockOptions block{.width = width, .heads = heads, .gpt2 = true, .dropout = dropout};
  block.into_branch = {.deviation = 0.02, .transposed = true};
  block.out_of_branch = {.deviation = 0.02 / std::sqrt(2 * depth), .transposed = true};
  return block;
}

struct SelfAttention : Module {
  explicit SelfAttention(const BlockOptions& options) : options(options) {}

  Tensor operator()(const Tensor& x) const {
    const auto parts = split(qkv(x), -1, {options.width, options.width, options.width});
    const double rate = training() ? options.dropout : 0;
    return proj(attention(parts[0], parts[1], parts[2], {options.heads, rate, /*causal=*/options.gpt2}));
  }

  void list(Members& members) override {
    members.add(options.gpt2 ? "c_attn" : "qkv", qkv);
    members.add(options.gpt2 ? "c_proj" : "proj", proj);
  }

  BlockOptions options;
  Linear qkv{options.width, 3 * options.width, options.into_branch};
  Linear proj{options.width, options.width, options.out_of_branch};
};

template <class Attention = SelfAttention>
struct PreNormBlock : Module {
  PreNormBlock(Attention attention, const BlockOptions& options)
      : options(options), attention(std::move(attention)) {
    if (!options.layer_scale) return;
    scale1 = parameter(ones({options.width}));
    scale2 = parameter(ones({options.width}));
  }

  // Any other arguments go to the attention.
  template <class... Others>
  Tensor operator()(Tensor x, const Others&... others) const {
    x = x + drop(scaled(attention(norm1(x), others...), scale1));
    const Tensor hidden = fc1(norm2(x));
    return x + drop(scaled(fc2(options.gpt2 ? gelu_tanh(hidden) : gelu(hidden)), scale2));
  }

  void list(Members& members) override {
    members.add("attn", attention);
    members.add(options.gpt2 ? "ln_1" : "norm1", norm1);
    members.add(options.gpt2 ? "ln_2" : "norm2", norm2);
    members.add(options.gpt2 ? "mlp.c_fc" : "mlp.fc1", fc1);
    members.add(options.gpt2 ? "mlp.c_proj" : "mlp.fc2", fc2);
    members.add("dropout", drop);
    if (!options.layer_scale) return;
    members.add("ls1.gamma", scale1);
    members.add("ls2.gamma", scale2);
  }

  BlockOptions options;
  Attention attention;
  LayerNorm norm1{options.width, options.epsilon}, norm2{options.width, options.epsilon};
  Linear fc1{options.width, 4 * options.width, options.into_branch};
  Linear fc2{4 * options.width, options.width, options.out_of_branch};
  Dropout drop{options.dropout};
  Tensor scale1, scale2;  // [width] each, with layer_scale

 private:
  static Tensor scaled(const Tensor& x, const Tensor& scale) { return scale.defined() ? x * scale : x; }
};

}  // namespace fg
