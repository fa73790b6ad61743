#include "models/sgear/network.h"

namespace fg::sgear {
namespace {

Tensor squared_distance(const Tensor& a, const Tensor& b) { return sum(mse_loss(a, b)); }

Tensor class_loss(const Tensor& logits, const Tensor& labels) {
  return sum(cross_entropy(logits, labels.to({DType::int64, logits.device()})));
}

Tensor semantic_loss(const Tensor& similarity, const Tensor& labels, const Tensor& language) {
  // <lab 10 semantic>
  const Tensor in_words = normalize(cosine(gather(language, labels), language), 1);
  return sum(l1_loss(normalize(similarity, 1), in_words, ones(labels.shape(), similarity.options())));
  // </lab>
}

}  // namespace

std::vector<LossTerm> loss_terms(const Config& config, int64_t clips) {
  const auto b = static_cast<double>(clips), t = static_cast<double>(config.num_frames),
             d = static_cast<double>(config.dim);
  return {{"sem", config.w_sem, b},
          {"reg", config.w_reg, b},
          {"cls", config.w_cls, b},
          {"past", config.w_past, b * t},
          {"feat", config.w_feat, b * (t - 1) * d}};
}

std::vector<Tensor> loss_sums(const Network& network, const Output& out, const Tensor& labels,
                              const Tensor& past_labels, const Tensor& language) {
  const Options options = out.z.options();
  const int64_t last = network.config.num_frames - 1;
  const Tensor y = labels.to({DType::int64, options.device});
  return {language.defined() ? semantic_loss(out.similarity, y, language.to(options)) : zeros({}, options),
          squared_distance(normalize(at_frame(out.z, last)),
                           normalize(gather(stop_gradient(network.prototypes), y))),
          class_loss(out.logits, y), class_loss(out.past_logits, past_labels),
          squared_distance(slice(out.z, 1, 0, last), slice(out.fused, 1, 1, last))};
}

}  // namespace fg::sgear
