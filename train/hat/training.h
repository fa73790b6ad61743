// The parts of HAT's training: its settings and their defaults, its samples, its learners, and folding.
#pragma once

#include "models/hat/detection.h"
#include "models/hat/loss.h"
#include "train/inputs/rows.h"

namespace fg::hat {

// Everything that --set can change in a HAT run. The presets are the published EGTEA settings.
struct RunSettings : TrainingSettings {
  RunSettings() : TrainingSettings({kDetection}) {}

  void validate() const override;

  double proposal_unit(double step) const { return suppress_in_steps || voting ? 1 : step; }
  bool online() const override { return postprocess == "osn"; }

  Config config;

  int64_t lr_step = 3;
  double lr = 1e-4, history_lr = 1e-6, weight_decay = 1e-4;
  bool standardize = false, choose_osn_threshold = false;
  // The released overlap takes two intervals to span at least one unit, which is a second or a step.
  bool suppress_in_steps = false;
  std::string postprocess = "osn";

  // Ours.
  std::string schedule = "steps";
  double time_stretch = 1, feature_mix = 0;
  bool voting = false;  // in place of the suppression network
  double pace_seconds = 1, max_delay = 0;

 protected:
  std::vector<Setting> own_table() override;
};

// The annotations in HAT's terms, and the windows and targets that it trains on.

// Each video's actions in steps, in the order of the file. Those of no length or outside the video are left
// out and repeated ones merged, with a warning. Throws InputError if nothing is left.
using Actions = std::vector<std::vector<Action>>;
Actions training_actions(const Dataset& data, const std::vector<std::string>& classes,
                         const Path& annotations);

// The same with no warning. `oddities` gets the places of each kind.
using Oddities = std::map<std::string, std::vector<std::string>>;
Actions actions_in(const Dataset& data, const std::vector<std::string>& classes, Oddities& oddities);

// One sample for each labelled step: its window, under "features", and its targets.
Samples training_samples(const RunSettings& settings, const Dataset& data, const Actions& actions);

Batch as_batch(const Tensor& windows, const Targets& targets);
Targets targets_in(const Batch& batch);

// Settings that follow from the training data. docs/hat.md states the rules.

// Sets what the user has not: anchors, window, sizes and schedule.
void derive_settings(const Actions& actions, int64_t steps, RunSettings& settings);

// Warns if many actions are too long or too short for any anchor.
void warn_of_poor_anchors(const Actions& actions, const Config& config);

// What the loop trains in HAT's two phases.
class NetworkLearner : public Learner {
 public:
  NetworkLearner(const RunSettings& settings, Network network, Standardizer standardizer = {});

  Module& model() override { return network_; }
  Optimizer& optimizer() override { return adam_; }
  std::vector<LossTerm> terms(const Batch& batch) const override;
  Batch inputs(const Batch& batch) const override;
  std::vector<Tensor> forward(const Batch& part) override;
  bool replayable() const override { return true; }
  void begin_epoch() override { loss_.begin_epoch(); }
  void after_backward(const Batch& part) override;
  void after_step() override { loss_.update(); }
  TensorMap statistics() const override;
  std::vector<Tensor> tallies() const override;

  const Network& network() const { return network_; }
  const Loss& loss() const { return loss_; }
  const Output& last_output() const { return output_; }

 private:
  Network network_;
  Standardizer standardizer_;
  Loss loss_;
  Adam adam_;
  Output output_;
};

// A batch has "scores" [B, Q, C] and "labels" [B, 1, C].
class SuppressionLearner : public Learner {
 public:
  SuppressionLearner(const RunSettings& settings, SuppressionNetwork network);

  Module& model() override { return network_; }
  Optimizer& optimizer() override { return adam_; }
  std::vector<LossTerm> terms(const Batch& batch) const override;
  std::vector<Tensor> forward(const Batch& part) override;
  bool replayable() const override { return true; }

 private:
  SuppressionNetwork network_;
  Adam adam_;
};

Samples suppression_samples(const Config& config, const std::vector<SuppressionTables>& videos);

// HAT trains on standardised features, z = (x - mean) / deviation. Its first layer is linear, so the finished
// network can absorb that and read x itself, as the published model does:
//   W z + b = (W / deviation) x + (b - (W / deviation) mean)
// Two things stay outside the weights. Clipping is not linear. And if a mean is far from zero, as a Unix time
// is, the two terms on the right are huge, and in float32 their difference is noise.

// What must still be done to x when a network has absorbed the rest of `standardizer`.
Standardizer unfolded_part(const Standardizer& standardizer);

// `network` reads from(x). The result gives the same for to(x), and shares all but its first layer.
Network refolded(Network network, const Standardizer& from, const Standardizer& to);

}  // namespace fg::hat
