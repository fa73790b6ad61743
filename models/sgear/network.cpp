#include "models/sgear/network.h"

#include <cmath>

#include "engine/random.h"

namespace fg::sgear {

Output Network::operator()(const Tensor& clips, int64_t steps) const {
  if (clips.rank() < 3 || clips.size(1) != config.num_frames) {
    throw ShapeError("sgear: clips must be [B, ", config.num_frames, ", ...], not ", clips.shape());
  }
  Output out;
  if (vit) {
    encode_frames(clips, out);
  } else {
    out.cls = out.context = encode_features(clips);
  }

  out.fused = out.context;  // [B, T, d]
  if (prototype_attention) {
    const auto [attended, index] = (*prototype_attention)(out.cls, out.context, prototypes);
    out.pa = attended;
    out.pa_index = index;
    out.fused = blend(sigmoid(fusion_gate), out.context, attended);
  }

  out.z = decoder(out.fused, steps);
  const Tensor future = at_frame(out.z, out.z.size(1) - 1);                   // [B, d]
  out.similarity = cosine(vit ? future : stop_gradient(future), prototypes);  // [B, K]
  out.mixed = mix(future, out.similarity);
  out.logits = classifier(drop(out.mixed));  // [B, K]

  // The action in each observed frame, as foreseen from the frames before it.
  if (training()) {
    const Tensor past = concat({slice(out.fused, 1, 0, 1), slice(out.z, 1, 0, config.num_frames - 1)}, 1);
    out.past_logits = classify(past);  // [B, T, K]
  }
  return out;
}

void Network::encode_frames(const Tensor& clips, Output& out) const {
  const int64_t batch = clips.size(0), frames = clips.size(1), side = config.image_size;
  const Shape by_frame{batch, frames, config.vit().num_tokens(), config.dim};
  Tensor x = out.tokens =
      clips.rank() == 4 ? clips : reshape((*vit)(reshape(clips, {batch * frames, 3, side, side})), by_frame);
  for (const auto& block : tca) x = out.tca.emplace_back(through(block, x));

  const auto class_token = [&](const Tensor& tokens) {
    return reshape(slice(tokens, 2, 0, 1), {batch, frames, config.dim});
  };
  out.cls = class_token(out.tokens);
  out.context = class_token(x);
}

// Equation 8: a linear map, then the mean and deviation of all the prototypes' entries.
Tensor Network::encode_features(const Tensor& clips) const {
  const Tensor centre = mean(prototypes), offsets = prototypes - centre;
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

Network::Network(const Config& config)
    : config(config),
      prototypes(normal({config.num_classes, config.dim})),
      fusion_gate(parameter(full({1}, 0.5))),
      mix_gate(parameter(full({1}, 0.5))),
      decoder(config),
      classifier(config.dim, config.num_classes, kWithBias),
      drop(config.head_dropout) {
  if (config.use_pa) prototype_attention.emplace(config);
  if (config.from_frames()) {
    prototypes = parameter(prototypes);
    vit.emplace(config.vit());
    if (config.freeze_backbone) vit->freeze();
    for (int64_t i = 0; i < config.tca_depth; ++i) {
      tca.emplace_back(ContextAttention(config), config.dim, 1e-5, kWithBias);
    }
  } else if (!config.released() || config.feature_dim != config.dim) {
    mapper.emplace(config.feature_dim, config.dim, kNoBias);
  }
}

// The names are those of the authors' code.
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
}

}  // namespace fg::sgear
