// What the loop trains.
#pragma once

#include "train/sgear/loader.h"

namespace fg::sgear {

// A batch has "clips" [B, T, ...], "label" [B] and "past_labels" [B, T].
class NetworkLearner : public Learner {
 public:
  NetworkLearner(const RunSettings& settings, Network network, const Tensor& language);

  Module& model() override { return network_; }
  Optimizer& optimizer() override { return *optimizer_; }
  std::vector<LossTerm> terms(const Batch& batch) const override;
  std::vector<Tensor> forward(const Batch& part) override;

 private:
  Network network_;
  Tensor language_;
  std::unique_ptr<Optimizer> optimizer_;
};

Samples training_samples(const Loader& loader, const std::vector<Clip>& clips);

}  // namespace fg::sgear
