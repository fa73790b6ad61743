// The causal decoder: GPT-2's stack (Radford et al., 2019) on frames in place of words, under its names.
#pragma once

#include "models/sgear/config.h"

namespace fg::sgear {

struct CausalBlock : Module {
  explicit CausalBlock(const Config& config);
  Tensor operator()(Tensor x) const;
  void list(Members& members) override;

  LayerNorm norm1, norm2;
  Linear qkv, proj, up, down;
  Dropout drop;
  int64_t heads;
};

struct CausalDecoder : Module {
  explicit CausalDecoder(const Config& config);
  // [B, T, d] to [B, T + steps - 1, d], where row t predicts frame t + 1.
  Tensor operator()(const Tensor& frames, int64_t steps = 1) const;
  void list(Members& members) override;

  Linear widen, narrow;
  Tensor positions;
  std::vector<CausalBlock> blocks;
  LayerNorm norm;
  Dropout drop;

 private:
  Tensor stack(const Tensor& tokens) const;
};

}  // namespace fg::sgear
