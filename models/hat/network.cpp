#include "models/hat/network.h"

namespace fg::hat {

Output Network::operator()(const Tensor& windows) const {
  if (windows.rank() != 3 || windows.shape().from(1) != Shape{config.window(), config.feat_dim}) {
    throw ShapeError("hat: windows must be [B, ", config.window(), ", ", config.feat_dim, "], not ",
                     windows.shape());
  }
  Output out;
  out.reduced = reduce(drop_features(windows));  // [B, H + S, D]
  const auto steps = split(out.reduced, 1, {config.history_len, config.short_len});
  const Tensor &past = steps[0], &present = steps[1];

  // One query for each length of action reads the present. Learned tokens are one sample for all windows.
  out.short_encoded = encoder(drop(positions(present)));                             // [B, S, D]
  out.anchor_features = decoder(transpose(anchor_tokens, 0, 1), out.short_encoded);  // [B, M, D]

  // The past is squeezed into K tokens. The present says which of them matter, and the anchors read those.
  if (compressor) {
    out.history_compressed = compress(past);                                  // [B, K, D]
    out.snippet_logits = anticipate(out.history_compressed);                  // [B, C + 1]
    out.history_refined = refine(out.history_compressed, out.short_encoded);  // [B, K, D]
    out.anchor_final = integrate(out);                                        // [B, M, D]
  }

  // Each anchor names a class and an interval.
  const Tensor& anchors = compressor ? out.anchor_final : out.anchor_features;
  out.class_logits = classifier(anchors);  // [B, M, C + 1]
  out.regression = regressor(anchors);     // [B, M, 2]
  return out;
}

Tensor Network::drop_features(const Tensor& windows) const {
  if (config.input_dropout == 0) return windows;
  return windows * input_drop(ones({windows.size(0), 1, config.feat_dim}, windows.options()));
}

// Each half of a feature row, RGB and flow in the paper, has its own projection.
Tensor Network::reduce(const Tensor& rows) const {
  const auto halves = split(rows, -1, {reduce_rgb.weight.size(1), reduce_flow.weight.size(1)});
  return concat({reduce_rgb(halves[0]), reduce_flow(halves[1])}, -1);
}

Tensor Network::compress(const Tensor& past) const {
  return (*compressor)(transpose(history_tokens, 0, 1), drop((*history_positions)(past)));
}

// Guessing the present's actions from the past alone teaches the compressor what to keep.
Tensor Network::anticipate(const Tensor& compressed) const {
  if (!snippet_head || !training()) return {};
  const Tensor narrow = relu((*snippet_head)(compressed));  // [B, K, D / 4]
  return (*snippet_classifier)(reshape(narrow, {narrow.size(0), narrow.size(1) * narrow.size(2)}));
}

Tensor Network::refine(const Tensor& compressed, const Tensor& present) const {
  if (!refiner) return {};
  const Tensor refined = (*refiner)(compressed, present);
  return (*history_norm)(refined + skip(compressed));
}

// The decoder is HAT's. The other three ways are the supplement's ablations.
Tensor Network::integrate(const Output& out) const {
  const Tensor& anchors = out.anchor_features;
  const Tensor& memory = refiner ? out.history_refined : out.history_compressed;
  Tensor fused;
  if (fuse_decoder) {
    fused = (*fuse_decoder)(anchors, memory);
  } else if (fuse_attention) {
    fused = (*fuse_attention)(anchors, memory);
  } else {
    fused = expand(mean(memory, 1), anchors.shape());
    if (fuse_concat) fused = (*fuse_concat)(concat({anchors, fused}, -1));
  }
  return (*anchor_norm)(fused + skip(anchors));
}

Network::Network(const Config& config) : config(config) {
  if (config.history_len == 0) return;
  history_tokens = parameter(zeros({config.history_tokens, 1, width}));
  history_positions = cloned(positions);
  compressor = stack_of<Decoder>(config.compress_layers, config.compress_heads);
  if (config.refine_layers > 0) {
    refiner = stack_of<Decoder>(config.refine_layers, config.refine_heads);
    history_norm.emplace(width);
  }
  if (config.anticipation) {
    const int64_t flat = config.history_tokens * width / 4;
    snippet_head.emplace(width, width / 4);
    snippet_classifier.emplace(flat, flat / 4, config.num_classes + 1);
  }
  anchor_norm.emplace(width);
  if (config.integration == "decoder") {
    fuse_decoder = stack_of<Decoder>(config.fuse_layers, config.fuse_heads);
  }
  if (config.integration == "concat") fuse_concat.emplace(2 * width, width);
  if (config.integration == "nlb") fuse_attention.emplace(width, /*heads=*/1, config.dropout);
}

// The names are those of the authors' checkpoints.
void Network::list(Members& members) {
  members.add("feature_reduction_rgb", reduce_rgb);
  members.add("feature_reduction_flow", reduce_flow);
  members.add("positional_encoding", positions);
  members.add("encoder", encoder);
  members.add("decoder_token", anchor_tokens);
  members.add("decoder", decoder);
  members.add("history_unit.history_token", history_tokens);
  members.add("history_unit.history_positional_encoding", history_positions);
  members.add("history_unit.history_encoder_block1", compressor);
  members.add("history_unit.history_encoder_block2", refiner);
  members.add("history_unit.norm2", history_norm);
  members.add("history_unit.snip_head.0", snippet_head);
  members.add("history_unit.snip_classifier", snippet_classifier);
  members.add("history_anchor_decoder_block1", fuse_decoder);
  members.add("history_concat", fuse_concat);
  members.add("history_nlb", fuse_attention);
  members.add("norm1", anchor_norm);
  members.add("classifier", classifier);
  members.add("regressor", regressor);
  members.add("dropout", drop);
  members.add("skip_dropout", skip);
  members.add("input_dropout", input_drop);
}

}  // namespace fg::hat
