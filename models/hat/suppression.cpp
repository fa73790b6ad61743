#include "models/hat/detection.h"

namespace fg::hat {
namespace {

// Detections of a class that a new one is compared with.
// Older ones lie far behind any window, and a stream is endless.
constexpr size_t kRemembered = 256;

// Survivors come best first, so the weakest of a class is the one that stays, as in the released code.
void write_scores(const std::vector<Proposal>& survivors, float* row) {
  for (const Proposal& survivor : survivors) row[survivor.label] = static_cast<float>(survivor.score);
}

}  // namespace

Tensor SuppressionNetwork::operator()(const Tensor& scores) const {
  const Options options = scores.options();
  const Tensor columns = layer_norm(transpose(scores, 1, 2), ones({steps}, options), zeros({steps}, options));
  return reshape(mlp2(relu(mlp1(columns))), {scores.size(0), scores.size(2)});
}

SuppressionTables make_suppression_tables(const Config& config, const Predictions& predictions) {
  const int64_t steps = predictions.steps(), classes = config.num_classes;
  SuppressionTables tables{zeros({steps, classes}), zeros({steps, classes})};
  std::vector<Proposal> all_survivors;
  for (int64_t t = 0; t < steps; ++t) {
    const std::vector<Proposal> survivors = suppress(config, propose(config, predictions, t, /*unit=*/1));
    write_scores(survivors, tables.scores.mutable_data<float>() + t * classes);
    all_survivors.insert(all_survivors.end(), survivors.begin(), survivors.end());
  }
  auto* labels = tables.labels.mutable_data<float>();
  for (const Proposal& kept : suppress(config, std::move(all_survivors))) {
    for (int64_t t = kept.step; t < std::min(kept.step + 3, steps); ++t) labels[t * classes + kept.label] = 1;
  }
  return tables;
}

OnlineDetector::OnlineDetector(Config config, SuppressionNetwork network)
    : config_(std::move(config)),
      network_(std::move(network)),
      recent_(zeros({1, config_.osn_window(), config_.num_classes})),
      emitted_(config_.num_classes) {}

std::vector<Proposal> OnlineDetector::push(const std::vector<Proposal>& proposals) {
  const NoGrad no_grad;
  std::vector<Proposal> survivors = suppress(config_, proposals);
  Tensor newest = zeros({1, 1, config_.num_classes});
  write_scores(survivors, newest.mutable_data<float>());
  recent_ = concat({slice(recent_, 1, 1, config_.osn_window() - 1), newest}, 1);
  gates_ = sigmoid(network_(recent_.to(network_.mlp1.weight.options()))).values();

  std::stable_sort(survivors.begin(), survivors.end(),
                   [](const auto& a, const auto& b) { return a.label < b.label; });
  std::vector<Proposal> fresh;
  for (const Proposal& survivor : survivors) {
    std::deque<Interval>& earlier = emitted_[survivor.label];
    if (gates_[survivor.label] <= config_.osn_threshold) continue;
    if (std::any_of(earlier.rbegin(), earlier.rend(),
                    [&](Interval other) { return repeats(config_, survivor, other); })) {
      continue;
    }
    earlier.push_back(survivor.time);
    if (earlier.size() > kRemembered) earlier.pop_front();
    fresh.push_back(survivor);
  }
  return fresh;
}

std::vector<Proposal> detect_online(const Config& config, const SuppressionNetwork& network,
                                    const Predictions& predictions, double unit) {
  OnlineDetector detector(config, network);
  std::vector<Proposal> detections;
  for (int64_t t = 0; t < predictions.steps(); ++t) {
    for (const Proposal& fresh : detector.push(propose(config, predictions, t, unit))) {
      detections.push_back(fresh);
    }
  }
  return detections;
}

}  // namespace fg::hat
