// The causal decoder: GPT-2's stack (Radford et al., 2019) on frames in place of words, under its names.
#pragma once

#include "engine/random.h"
#include "models/sgear/config.h"

namespace fg::sgear {

struct CausalDecoder : Module {
  explicit CausalDecoder(const Config& config);
  // [B, T, d] to [B, T + steps - 1, d], where row t predicts frame t + 1.
  Tensor operator()(const Tensor& frames, int64_t steps = 1) const;
  void list(Members& members) override;

  Config config;
  Linear widen{config.dim, config.decoder_dim, kNoBias}, narrow{config.decoder_dim, config.dim, kNoBias};
  Tensor positions = parameter(0.02 * normal({config.decoder_positions, config.decoder_dim}));
  std::vector<PreNormBlock<>> blocks;
  LayerNorm norm{config.decoder_dim};
  Dropout drop{config.decoder_dropout};

 private:
  Tensor hidden_states(const Tensor& tokens) const;
};

}  // namespace fg::sgear
