#include "models/sgear/network.h"

#include <cmath>

namespace fg::sgear {

Output Network::operator()(const Tensor& clips, int64_t steps, const Tensor& memory) const {
  if (clips.rank() < 3 || clips.size(1) != config.num_frames) {
    throw ShapeError("sgear: clips must be [B, ", config.num_frames, ", ...], not ", clips.shape());
  }
  Output out;

  // Encode each frame, and let it take in the frames before it.
  if (vit) {
    out.tokens = encode_frames(clips);  // [B, T, N, d]
    Tensor x = out.tokens;
    for (const auto& block : tca) {
      x = maybe_recompute(block, x);  // [B, T, N, d]
      out.tca.push_back(x);
    }
    const Shape by_frame{x.size(0), x.size(1), config.dim};
    out.cls = reshape(slice(out.tokens, 2, 0, 1), by_frame);  // [B, T, d]: the class tokens
    out.context = reshape(slice(x, 2, 0, 1), by_frame);       // [B, T, d]
  } else {
    out.context = out.cls = encode_features(input_drop(clips));  // [B, T, d]
  }

  // Describe each frame by its nearest prototypes too, and fuse the two views.
  out.fused = out.context;
  if (prototype_attention) {
    std::tie(out.pa, out.pa_index) = (*prototype_attention)(out.cls, out.context, prototypes);
    out.fused = blend(sigmoid(fusion_gate), out.context, out.pa);  // [B, T, d]
  }

  // Ours: every frame is told what came before the clip.
  Tensor frames = out.fused;
  if (memory.defined()) frames = frames + unsqueeze((*recall)(input_drop(memory)), 1);

  // Predict the coming frame, draw it towards the prototypes that it resembles, and name its action.
  out.z = decoder(frames, steps);                                             // [B, T, d]
  const Tensor future = at_frame(out.z, out.z.size(1) - 1);                   // [B, d]
  out.similarity = cosine(vit ? future : stop_gradient(future), prototypes);  // [B, K]
  out.mixed = mix(future, out.similarity);                                    // [B, d]
  out.logits = classifier(drop(out.mixed));                                   // [B, K]

  // Ours: the answer is a mean of two opinions, which are trained apart. The linear one cannot roll out.
  if (memory.defined()) out.linear_logits = (*linear_classifier)(memory);
  if (memory.defined() && !training() && steps == 1) {
    const double share = config.linear_share;
    out.logits = share * log_softmax(out.linear_logits) + (1 - share) * log_softmax(out.logits);
  }

  // For the loss only: the action in each observed frame, as foreseen from the frames before it.
  if (training()) {
    const Tensor past = concat({slice(out.fused, 1, 0, 1), slice(out.z, 1, 0, config.num_frames - 1)}, 1);
    out.past_logits = classify(past);  // [B, T, K]
  }
  return out;
}

Tensor Network::encode_frames(const Tensor& clips) const {
  if (clips.rank() == 4) return clips;  // tokens already, which a frozen ViT gave earlier
  const int64_t batch = clips.size(0), frames = clips.size(1), side = config.image_size;
  const Tensor images = reshape(clips, {batch * frames, 3, side, side});
  return reshape((*vit)(images), {batch, frames, config.vit().num_tokens(), config.dim});
}

// Equation 8: a linear map, then the mean and deviation of all the prototypes' entries.
Tensor Network::encode_features(const Tensor& clips) const {
  const Tensor centre = mean(prototypes);
  const Tensor offsets = prototypes - centre;
  const Tensor deviation = sqrt(sum(offsets * offsets) / static_cast<double>(prototypes.numel() - 1));
  return ((mapper ? (*mapper)(clips) : clips) - centre) / deviation;
}

Tensor Network::classify(const Tensor& z) const { return classifier(drop(mix(z, cosine(z, prototypes)))); }

// Blends x with a mean of the prototypes, weighted by their similarity to it.
Tensor Network::mix(const Tensor& x, const Tensor& similarity) const {
  // <lab 10 mix>
  const Tensor weights = softmax(similarity / std::sqrt(vit ? config.dim : config.feature_dim));
  return blend(sigmoid(mix_gate), x, linear(weights, transpose(stop_gradient(prototypes), 0, 1)));
  // </lab>
}

Tensor at_frame(const Tensor& x, int64_t t) { return reshape(slice(x, 1, t, 1), {x.size(0), x.size(2)}); }

Network::Network(const Config& config) : config(config) {
  if (config.use_pa) prototype_attention.emplace(config);
  if (config.from_frames()) {
    prototypes = parameter(prototypes);
    vit.emplace(config.vit());
    if (config.freeze_backbone) vit->freeze();
    const BlockOptions block{.width = config.dim, .into_branch = kWithBias, .out_of_branch = kWithBias};
    for (int64_t i = 0; i < config.tca_depth; ++i) tca.emplace_back(ContextAttention(config), block);
  } else if (!config.released() || config.feature_dim != config.dim) {
    mapper.emplace(config.feature_dim, config.dim, kNoBias);
  }
  if (config.remembers()) {
    recall.emplace(4 * config.feature_dim, config.dim, kNoBias);
    linear_classifier.emplace(4 * config.feature_dim, config.num_classes, kWithBias);
  }
  if (config.order_weight > 0) step_classifier.emplace(config.feature_dim, config.num_classes + 1, kWithBias);
}

// The names are those of the authors' code, but for the last four.
void Network::list(Members& members) {
  members.add("backbone.model", vit);
  members.add("TCA", tca);
  members.add("mapper_to_inter", mapper);
  members.add("vis_prototypes", prototypes);
  members.add("ProtAttn", prototype_attention);
  members.add("alpha", fusion_gate);
  members.add("balancer", mix_gate);
  members.add("future_predictor", decoder);
  members.add("classifiers.action", classifier);
  members.add("dropout", drop);
  members.add("recall", recall);
  members.add("classifiers.linear", linear_classifier);
  members.add("classifiers.step", step_classifier);
  members.add("input_dropout", input_drop);
}

}  // namespace fg::sgear
