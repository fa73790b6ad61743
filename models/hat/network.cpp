#include "models/hat/network.h"

namespace fg::hat {
namespace {

template <class Stack>
Stack make_stack(const Config& config, int64_t layers, int64_t heads) {
  return Stack({config.hidden_dim, heads, config.ffn_dim, config.dropout}, layers,
               /*closing_norm=*/config.released());
}

// The authors' checkpoints hold 400 positions.
SinusoidalPositions make_positions(const Config& config) {
  return {std::max({int64_t{400}, config.short_len, config.history_len}), config.hidden_dim};
}

// Learned tokens are stored as [N, 1, D], and are the same for each window.
Tensor for_all_windows(const Tensor& tokens) { return transpose(tokens, 0, 1); }

}  // namespace

Output Network::operator()(const Tensor& windows) const {
  if (windows.rank() != 3 || windows.shape().from(1) != Shape{config.window(), config.feat_dim}) {
    throw ShapeError("hat: windows must be [B, ", config.window(), ", ", config.feat_dim, "], not ",
                     windows.shape());
  }
  const Tensor reduced = reduce(windows);                                        // [B, H + S, D]
  const auto steps = split(reduced, 1, {config.history_len, config.short_len});  // the past, the present
  Output out = read_present(steps[1]);
  out.reduced = reduced;
  return conclude(out, history ? history->compress(steps[0]) : Tensor());
}

// One query for each action length reads the present.
Output Network::read_present(const Tensor& present) const {
  Output out;
  out.short_encoded = encoder(drop(positions(present)));                             // [B, S, D]
  out.anchor_features = decoder(for_all_windows(anchor_tokens), out.short_encoded);  // [B, M, D]
  return out;
}

// The anchors then read the history, and each names a class and an interval.
Output Network::conclude(Output out, const Tensor& summary) const {
  Tensor anchors = out.anchor_features;
  if (history) {
    (*history)(summary, out);
    const Tensor fused = integrate(anchors, history->refiner ? out.history_refined : out.history_compressed);
    out.anchor_final = anchors = (*anchor_norm)(fused + skip(anchors));  // [B, M, D]
  }

  out.class_logits = classifier(anchors);  // [B, M, C + 1]
  out.regression = regressor(anchors);     // [B, M, 2]
  return out;
}

Tensor HistoryUnit::compress(const Tensor& past) const {
  return compressor(for_all_windows(tokens), drop(positions(past)));
}

void HistoryUnit::operator()(const Tensor& summary, Output& out) const {
  const int64_t batch = summary.size(0);
  out.history_compressed = summary;

  // Guessing the present's actions from the past alone teaches the compressor what to keep.
  if (snippet_head && training()) {
    const Tensor narrow = relu((*snippet_head)(summary));  // [B, K, D / 4]
    out.snippet_logits = (*snippet_classifier)(reshape(narrow, {batch, narrow.size(1) * narrow.size(2)}));
  }
  if (refiner) {
    const Tensor refined = (*refiner)(summary, out.short_encoded);
    out.history_refined = (*norm)(refined + skip(summary));  // [B, K, D]
  }
}

// Each half of a feature row, RGB and flow in the paper, has its own projection.
Tensor Network::reduce(const Tensor& rows) const {
  const auto halves = split(rows, -1, {reduce_rgb.weight.size(1), reduce_flow.weight.size(1)});
  return concat({reduce_rgb(halves[0]), reduce_flow(halves[1])}, -1);
}

// The decoder is HAT's. The other three are the supplement's ablations.
Tensor Network::integrate(const Tensor& anchors, const Tensor& memory) const {
  if (fuse_decoder) return (*fuse_decoder)(anchors, memory);
  if (fuse_attention) return (*fuse_attention)(anchors, memory);
  const Tensor pooled = expand(mean(memory, 1), anchors.shape());
  return fuse_concat ? (*fuse_concat)(concat({anchors, pooled}, -1)) : pooled;
}

HistoryUnit::HistoryUnit(const Config& config)
    : tokens(parameter(zeros({config.history_tokens, 1, config.hidden_dim}))),
      positions(make_positions(config)),
      compressor(make_stack<Decoder>(config, config.compress_layers, config.compress_heads)),
      drop(config.dropout),
      skip(config.skip_dropout) {
  if (config.refine_layers > 0) {
    refiner = make_stack<Decoder>(config, config.refine_layers, config.refine_heads);
    norm.emplace(config.hidden_dim);
  }
  if (config.anticipation) {
    const int64_t flat = config.history_tokens * config.hidden_dim / 4;
    snippet_head.emplace(config.hidden_dim, config.hidden_dim / 4);
    snippet_classifier.emplace(flat, flat / 4, config.num_classes + 1);
  }
}

Network::Network(const Config& config)
    : config(config),
      reduce_rgb(config.feat_dim / 2, config.hidden_dim / 2),
      reduce_flow(config.feat_dim - config.feat_dim / 2, config.hidden_dim / 2),
      positions(make_positions(config)),
      encoder(make_stack<Encoder>(config, config.enc_layers, config.enc_heads)),
      anchor_tokens(parameter(zeros({config.num_anchors(), 1, config.hidden_dim}))),
      decoder(make_stack<Decoder>(config, config.dec_layers, config.dec_heads)),
      classifier(config.hidden_dim, config.hidden_dim, config.num_classes + 1),
      regressor(config.hidden_dim, config.hidden_dim, 2),
      drop(config.dropout),
      skip(config.skip_dropout) {
  if (config.history_len == 0) return;
  history.emplace(config);
  anchor_norm.emplace(config.hidden_dim);
  if (config.integration == "decoder") {
    fuse_decoder = make_stack<Decoder>(config, config.fuse_layers, config.fuse_heads);
  }
  if (config.integration == "concat") fuse_concat.emplace(2 * config.hidden_dim, config.hidden_dim);
  if (config.integration == "nlb") fuse_attention.emplace(config.hidden_dim, /*heads=*/1, config.dropout);
}

// The names are those of the authors' checkpoints.

void HistoryUnit::list(Members& members) {
  members.add("history_token", tokens);
  members.add("history_positional_encoding", positions);
  members.add("history_encoder_block1", compressor);
  members.add("history_encoder_block2", refiner);
  members.add("norm2", norm);
  members.add("snip_head.0", snippet_head);
  members.add("snip_classifier", snippet_classifier);
  members.add("dropout", drop);
  members.add("skip_dropout", skip);
}

void Network::list(Members& members) {
  members.add("feature_reduction_rgb", reduce_rgb);
  members.add("feature_reduction_flow", reduce_flow);
  members.add("positional_encoding", positions);
  members.add("encoder", encoder);
  members.add("decoder_token", anchor_tokens);
  members.add("decoder", decoder);
  members.add("history_unit", history);
  members.add("history_anchor_decoder_block1", fuse_decoder);
  members.add("history_concat", fuse_concat);
  members.add("history_nlb", fuse_attention);
  members.add("norm1", anchor_norm);
  members.add("classifier", classifier);
  members.add("regressor", regressor);
  members.add("dropout", drop);
  members.add("skip_dropout", skip);
}

}  // namespace fg::hat
