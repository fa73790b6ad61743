// HAT, the History-Augmented Anchor Transformer (Reza, Zhang, Moghaddam and Camps, ECCV 2024).
// With history_len 0 it is OAT (Kim, Kang and Kim, ECCV 2022).
//
// B windows of H past and S recent steps, F features, width D, K history tokens, M anchors, C classes.
#pragma once

#include "layers/transformer.h"
#include "models/hat/config.h"

namespace fg::hat {

// What an ablation leaves out is undefined.
struct Output {
  Tensor reduced;             // [B, H + S, D]
  Tensor short_encoded;       // [B, S, D]
  Tensor anchor_features;     // [B, M, D]
  Tensor history_compressed;  // [B, K, D]
  Tensor history_refined;     // [B, K, D]
  Tensor anchor_final;        // [B, M, D]
  Tensor class_logits;        // [B, M, C + 1]
  Tensor regression;          // [B, M, 2]: offset of the end, log of the length
  Tensor snippet_logits;      // [B, C + 1], in training only
};

// Squeezes the past into K tokens, and lets the present say which parts of it matter.
struct HistoryUnit : Module {
  explicit HistoryUnit(const Config& config);
  Tensor compress(const Tensor& past) const;  // [B, H, D] to [B, K, D]
  void operator()(const Tensor& summary, Output& out) const;
  void list(Members& members) override;

  Tensor tokens;
  SinusoidalPositions positions;
  Decoder compressor;
  std::optional<Decoder> refiner;
  std::optional<LayerNorm> norm;
  std::optional<Linear> snippet_head;
  std::optional<Mlp> snippet_classifier;
  Dropout drop, skip;
};

struct Network : Module {
  explicit Network(const Config& config);
  Output operator()(const Tensor& windows) const;  // [B, H + S, F], oldest step first

  // Its parts. `summary` is the compressed past, if there is a history.
  Tensor reduce(const Tensor& rows) const;
  Output read_present(const Tensor& present) const;
  Output conclude(Output out, const Tensor& summary) const;
  void list(Members& members) override;

  Config config;
  Linear reduce_rgb, reduce_flow;
  SinusoidalPositions positions;
  Encoder encoder;
  Tensor anchor_tokens;
  Decoder decoder;
  Mlp classifier, regressor;
  Dropout drop, skip;

  std::optional<HistoryUnit> history;
  std::optional<LayerNorm> anchor_norm;
  std::optional<Decoder> fuse_decoder;  // at most one of these three, by `integration`
  std::optional<Linear> fuse_concat;
  std::optional<MultiHeadAttention> fuse_attention;

 private:
  Tensor integrate(const Tensor& anchors, const Tensor& memory) const;
};

}  // namespace fg::hat
