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

struct Network : Module {
  explicit Network(const Config& config);
  Output operator()(const Tensor& windows) const;  // [B, H + S, F], oldest step first
  void list(Members& members) override;

  // The boxes of the figure that are more than one layer.
  Tensor drop_features(const Tensor& windows) const;
  Tensor reduce(const Tensor& rows) const;
  Tensor compress(const Tensor& past) const;
  Tensor anticipate(const Tensor& compressed) const;
  Tensor refine(const Tensor& compressed, const Tensor& present) const;
  Tensor integrate(const Output& out) const;

  template <class Stack>
  Stack stack_of(int64_t layers, int64_t heads) const {
    return Stack({width, heads, config.ffn_dim, config.dropout}, layers, /*closing_norm=*/config.released());
  }

  Config config;
  int64_t width = config.hidden_dim;
  Linear reduce_rgb{config.feat_dim / 2, width / 2};
  Linear reduce_flow{config.feat_dim - config.feat_dim / 2, width / 2};
  // The authors' checkpoints hold 400 positions.
  SinusoidalPositions positions{std::max({int64_t{400}, config.short_len, config.history_len}), width};
  Encoder encoder = stack_of<Encoder>(config.enc_layers, config.enc_heads);
  Tensor anchor_tokens = parameter(zeros({config.num_anchors(), 1, width}));
  Decoder decoder = stack_of<Decoder>(config.dec_layers, config.dec_heads);
  Mlp classifier{width, width, config.num_classes + 1};
  Mlp regressor{width, width, 2};
  Dropout drop{config.dropout}, skip{config.skip_dropout}, input_drop{config.input_dropout};

  // Only with a history. Of the three that fuse, `integration` chooses at most one.
  Tensor history_tokens;
  std::optional<SinusoidalPositions> history_positions;
  std::optional<Decoder> compressor, refiner, fuse_decoder;
  std::optional<LayerNorm> history_norm, anchor_norm;
  std::optional<Linear> snippet_head, fuse_concat;
  std::optional<Mlp> snippet_classifier;
  std::optional<MultiHeadAttention> fuse_attention;
};

}  // namespace fg::hat
