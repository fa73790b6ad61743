#include "train/sgear/sgear.h"

namespace fg::sgear {
namespace {

std::unique_ptr<Optimizer> make_optimizer(const RunSettings& settings, const Network& network) {
  std::vector<ParameterGroup> all = {{network.parameters(), settings.lr, settings.weight_decay}};
  for (const auto& [name, parameter] : network.parameters()) {  // ours learn at the linear model's rates
    if (!name.starts_with("classifiers.linear.") && !name.starts_with("classifiers.step.")) continue;
    all[0].parameters.erase(name);
    const double lr = name.ends_with("bias") ? kLinearBiasLr : linear_lr(settings.config.feature_dim);
    all.push_back({{{name, parameter}}, lr});
  }
  if (settings.optimizer == "adam") return std::make_unique<Adam>(all);
  if (settings.optimizer == "adamw") return std::make_unique<AdamW>(all);
  return std::make_unique<Sgd>(all, SgdOptions{settings.momentum, settings.nesterov});
}

// The loss of logistic regression, as a sum over the batch.
Tensor regression_loss(const Linear& layer, const Tensor& logits, const Tensor& labels, double decay) {
  const Tensor penalty = decay / 2 * sum(layer.weight * layer.weight);
  return sum(cross_entropy(logits, labels.to({DType::int64, logits.device()})) + penalty);
}

// One for each sample of a batch.
std::vector<int64_t> random_indices(int64_t size, int64_t count) {
  return transformed(uniform({size}).values(), [&](double draw) -> int64_t {
    return std::llround(draw * static_cast<double>(count - 1));
  });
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
  if (batch.contains("step")) terms.push_back({"step", 1, static_cast<double>(clips)});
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
  if (memory.defined()) {
    const Linear& layer = *network_.linear_classifier;
    sums.push_back(regression_loss(layer, out.linear_logits, part.at("label"), 3 * kLinearDecay));
  }
  if (part.contains("step")) {
    const Linear& layer = *network_.step_classifier;
    const Tensor logits = layer(part.at("step").to(options));
    sums.push_back(regression_loss(layer, logits, part.at("step_label"), kLinearDecay));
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
    if (const Tensor means = memory_of(some).means; means.defined()) tensors["memory"] = means;
    return tensors;
  };
  return {std::ssize(clips), batch,
          [&loader, chosen](std::span<const int64_t> indices) { loader.decode(chosen(indices)); }};
}

Samples with_feature_mix(const Samples& samples, double most) {
  const auto batch = [samples, most](std::span<const int64_t> indices) {
    const int64_t size = std::ssize(indices);
    const Tensor share = most * uniform({size, 1});
    const Batch others = samples.batch(random_indices(size, samples.count));
    Batch own = samples.batch(indices);
    own["clips"] = own["clips"] + unsqueeze(share, 1) * (others.at("clips") - own["clips"]);
    if (own.contains("memory")) own["memory"] = own["memory"] + share * (others.at("memory") - own["memory"]);
    return own;
  };
  return {samples.count, batch};
}

Samples with_steps(const Samples& samples, const Dataset& data, const std::vector<ActionClass>& classes,
                   const Standardizer& standardizer) {
  struct LabelledStep {
    size_t video;
    int64_t row, label;
  };
  std::vector<LabelledStep> steps;
  for (size_t i = 0; i < data.videos.size(); ++i) {
    for (int64_t row = 0; const int64_t kind : step_kinds(data, i, classes)) {
      if (kind >= 0) steps.push_back({i, row, std::min(kind, std::ssize(classes))});
      ++row;
    }
  }
  if (steps.empty()) throw InputError("the labelled parts of the training videos hold no step");

  const auto batch = [samples, &data, standardizer, steps](std::span<const int64_t> indices) {
    const int64_t size = std::ssize(indices), width = data.features[0].cols();
    Tensor rows({size, width}, {});
    std::vector<double> labels;
    for (const int64_t index : random_indices(size, std::ssize(steps))) {
      const LabelledStep& step = steps[index];
      data.features[step.video].read_row(step.row, rows.mutable_data<float>() + std::ssize(labels) * width);
      labels.push_back(static_cast<double>(step.label));
    }
    Batch tensors = samples.batch(indices);
    tensors["step"] = standardizer(rows);
    tensors["step_label"] = from_values({size}, labels, {DType::int64});
    return tensors;
  };
  return {samples.count, batch};
}

}  // namespace fg::sgear
