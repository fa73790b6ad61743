// MPNet (Song et al., NeurIPS 2020) as a sentence encoder, under Hugging Face's names. It is BERT's encoder
// with a learned bias on each attention score, which depends on how far apart the two tokens are.
#pragma once

#include "layers/basic.h"

namespace fg {

struct MpnetConfig {
  int64_t vocabulary, positions, width, depth, heads, ffn_width;
  double epsilon;
};

struct MpnetLayer : Module {
  explicit MpnetLayer(const MpnetConfig& config) : config(config) {}
  Tensor operator()(Tensor x, const Tensor& score_bias) const;
  void list(Members& members) override;

  MpnetConfig config;
  Linear query{config.width, config.width}, key{config.width, config.width};
  Linear value{config.width, config.width}, out{config.width, config.width};
  Linear up{config.width, config.ffn_width}, down{config.ffn_width, config.width};
  LayerNorm norm1{config.width, config.epsilon}, norm2{config.width, config.epsilon};
};

struct Mpnet : Module {
  explicit Mpnet(const MpnetConfig& config);
  // Token numbers [B, N], without padding, to the mean of the last layer, [B, width].
  Tensor operator()(const Tensor& tokens) const;
  void list(Members& members) override;

  Tensor words, positions, distance_bias;
  LayerNorm norm;
  std::vector<MpnetLayer> layers;
};

}  // namespace fg
