#include "train/sgear/sgear.h"

namespace fg::sgear {
namespace {

std::unique_ptr<Optimizer> make_optimizer(const RunSettings& settings, const Network& network) {
  std::vector<ParameterGroup> all = {{network.parameters(), settings.lr, settings.weight_decay}};
  if (network.linear_classifier) {
    for (const auto& [name, lr] :
         {std::pair("classifiers.linear.weight", linear_lr(settings.config.feature_dim)),
          std::pair("classifiers.linear.bias", kLinearBiasLr)}) {
      const Tensor parameter = all[0].parameters.extract(name).mapped();
      all.push_back({{{name, parameter}}, lr});
    }
  }
  if (settings.optimizer == "adam") return std::make_unique<Adam>(all);
  if (settings.optimizer == "adamw") return std::make_unique<AdamW>(all);
  return std::make_unique<Sgd>(all, SgdOptions{settings.momentum, settings.nesterov});
}

}  // namespace

NetworkLearner::NetworkLearner(const RunSettings& settings, Network network, const Tensor& language)
    : network_(std::move(network)),
      language_(language.defined() ? language.to(network_.options()) : language),
      optimizer_(make_optimizer(settings, network_)) {
  network_.set_recompute(settings.loop.recompute);
}

std::vector<LossTerm> NetworkLearner::terms(const Batch& batch) const {
  const int64_t clips = batch.at("label").numel();
  std::vector<LossTerm> terms = loss_terms(network_.config, clips);
  if (batch.contains("memory")) terms.push_back({"linear", 1, static_cast<double>(clips)});
  return terms;
}

Batch NetworkLearner::inputs(const Batch& batch) const {
  Batch inputs = batch;
  for (const char* labels : {"label", "past_labels"}) inputs[labels] = batch.at(labels).to(DType::int64);
  return inputs;
}

std::vector<Tensor> NetworkLearner::forward(const Batch& part) {
  const Options options = network_.prototypes.options();
  const Tensor memory = part.contains("memory") ? part.at("memory").to(options) : Tensor();
  const Output out = network_(part.at("clips").to(options), 1, memory);
  std::vector<Tensor> sums = loss_sums(network_, out, part.at("label"), part.at("past_labels"), language_);
  if (memory.defined()) {  // the loss of the linear model
    const Tensor& weight = network_.linear_classifier->weight;
    const Tensor labels = part.at("label").to({DType::int64, options.device});
    sums.push_back(sum(cross_entropy(out.linear_logits, labels) + kLinearDecay / 2 * sum(weight * weight)));
  }
  return sums;
}

Samples training_samples(const Loader& loader, const std::vector<Clip>& clips) {
  const auto chosen = [&clips](std::span<const int64_t> indices) {
    return transformed(indices, [&](int64_t index) { return clips[index]; });
  };
  const auto batch = [&loader, chosen](std::span<const int64_t> indices) {
    const std::vector<Clip> some = chosen(indices);
    std::vector<double> labels, past_labels;
    for (const Clip& clip : some) {
      labels.push_back(static_cast<double>(clip.label));
      past_labels.insert(past_labels.end(), clip.past_labels.begin(), clip.past_labels.end());
    }
    Batch tensors{{"clips", loader.for_training(some)},
                  {"label", from_values({std::ssize(some)}, labels)},
                  {"past_labels", from_values({std::ssize(some), std::ssize(some[0].frames)}, past_labels)}};
    if (const Tensor memory = memory_of(some); memory.defined()) tensors["memory"] = memory;
    return tensors;
  };
  return {std::ssize(clips), batch,
          [&loader, chosen](std::span<const int64_t> indices) { loader.decode(chosen(indices)); }};
}

}  // namespace fg::sgear
