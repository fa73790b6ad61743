// The block of ViT (Dosovitskiy et al., 2021): LayerNorm before each branch, under timm's names.
#pragma once

#include "layers/basic.h"

namespace fg {

// Queries, keys and values side by side in `qkv` [B, N, 3 D].
inline Tensor packed_attention(const Tensor& qkv, const AttentionOptions& options) {
  const int64_t width = qkv.size(-1) / 3;
  const auto parts = split(qkv, -1, {width, width, width});
  return attention(parts[0], parts[1], parts[2], options);
}

template <class Attention>
struct PreNormBlock : Module {
  PreNormBlock(Attention attention, int64_t width, double epsilon, const LinearOptions& linear)
      : attention(std::move(attention)),
        norm1(width, epsilon),
        norm2(width, epsilon),
        fc1(width, 4 * width, linear),
        fc2(4 * width, width, linear) {}

  Tensor operator()(Tensor x) const {
    x = x + attention(norm1(x));
    return x + fc2(gelu(fc1(norm2(x))));
  }

  void list(Members& members) override {
    members.add("attn", attention);
    members.add("norm1", norm1);
    members.add("norm2", norm2);
    members.add("mlp.fc1", fc1);
    members.add("mlp.fc2", fc2);
  }

  Attention attention;
  LayerNorm norm1, norm2;
  Linear fc1, fc2;
};

}  // namespace fg
