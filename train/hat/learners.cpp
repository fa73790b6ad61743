#include "train/hat/training.h"

#include "data/windows.h"

namespace fg::hat {
namespace {

std::vector<ParameterGroup> parameter_groups(const RunSettings& settings, const Network& network) {
  ParameterGroup history{{}, settings.history_lr, settings.weight_decay},
      others{{}, settings.lr, settings.weight_decay};
  for (const auto& [name, weight] : network.parameters()) {
    (name.starts_with("history_unit.") ? history : others).parameters[name] = weight;
  }
  return {others, history};
}

}  // namespace

NetworkLearner::NetworkLearner(const RunSettings& settings, Network network, Standardizer standardizer)
    : network_(std::move(network)),
      standardizer_(std::move(standardizer)),
      loss_(settings.config, network_.options()),
      adam_(parameter_groups(settings, network_)) {
  network_.set_recompute(settings.loop.recompute);
}

std::vector<LossTerm> NetworkLearner::terms(const Batch& batch) const {
  return loss_.terms(targets_in(batch));
}

Batch NetworkLearner::inputs(const Batch& batch) const {
  return as_batch(standardizer_(batch.at("features")), targets_in(batch));
}

std::vector<Tensor> NetworkLearner::forward(const Batch& part) {
  output_ = network_(part.at("features").to(network_.options()));
  return loss_.sums(output_, targets_in(part));
}

void NetworkLearner::after_backward(const Batch& part) { loss_.observe(output_, targets_in(part)); }

TensorMap NetworkLearner::statistics() const {
  TensorMap all;
  add_group(all, "anchor_focal/", loss_.anchor_focal.state());
  add_group(all, "snippet_focal/", loss_.snippet_focal.state());
  return all;
}

std::vector<Tensor> NetworkLearner::tallies() const {
  return {loss_.anchor_focal.state().at("totals"), loss_.snippet_focal.state().at("totals")};
}

SuppressionLearner::SuppressionLearner(const RunSettings& settings, SuppressionNetwork network)
    : network_(std::move(network)), adam_({{network_.parameters(), settings.lr, settings.weight_decay}}) {}

std::vector<LossTerm> SuppressionLearner::terms(const Batch& batch) const {
  return {{"suppression", 1, static_cast<double>(batch.at("labels").numel())}};
}

std::vector<Tensor> SuppressionLearner::forward(const Batch& part) {
  const Tensor logits = network_(part.at("scores").to(network_.options()));
  return {sum(binary_cross_entropy(logits, reshape(part.at("labels"), logits.shape()).to(logits.options())))};
}

Samples suppression_samples(const Config& config, const std::vector<SuppressionTables>& videos) {
  const Windows scores(transformed(videos, [](const auto& one) { return Array(one.scores); }),
                       config.osn_window());
  const Windows labels(transformed(videos, [](const auto& one) { return Array(one.labels); }), 1);
  return {scores.size(), [scores, labels](std::span<const int64_t> indices) {
            return Batch{{"scores", scores(indices)}, {"labels", labels(indices)}};
          }};
}

}  // namespace fg::hat
