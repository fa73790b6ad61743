// The parts of S-GEAR's training: its default settings, its first prototypes, and its learner.
#pragma once

#include "data/stores/standardizer.h"
#include "train/sgear/inputs.h"

namespace fg::sgear {

// Settings that follow from the data when there is no recipe. docs/sgear.md states the rules.

// Sets only what the user, an earlier run or the backbone has not.
void derive_settings(std::span<const Track> training, RunSettings& settings);

// Where the visual prototypes [K, width] start from.

// The mean of the vectors of each class. A class with none takes the mean of the classes that share its verb
// or its noun, or failing that of all.
class ClassMeans {
 public:
  ClassMeans(const std::vector<ActionClass>& classes, int64_t width);
  void add(int64_t label, const float* vector);
  Tensor means() const;

 private:
  const std::vector<ActionClass>& classes_;
  int64_t width_;
  std::vector<double> sums_, counts_;
};

// Of the rows of features under the segments of `tracks`.
Tensor mean_features(const Dataset& media, std::span<const Track> tracks,
                     const std::vector<ActionClass>& classes, const Standardizer& standardizer);

// What the loop trains.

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
