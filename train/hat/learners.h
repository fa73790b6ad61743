// What the loop trains in HAT's two phases.
#pragma once

#include "data/stores/standardizer.h"
#include "models/hat/loss.h"
#include "models/hat/suppression.h"
#include "train/hat/hat_settings.h"

namespace fg::hat {

class NetworkLearner : public Learner {
 public:
  NetworkLearner(const RunSettings& settings, Network network, Standardizer standardizer = {});

  Module& model() override { return network_; }
  Optimizer& optimizer() override { return adam_; }
  std::vector<LossTerm> terms(const Batch& batch) const override;
  std::vector<Tensor> forward(const Batch& part) override;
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

 private:
  SuppressionNetwork network_;
  Adam adam_;
};

Samples suppression_samples(const Config& config, const std::vector<SuppressionTables>& videos);

}  // namespace fg::hat
