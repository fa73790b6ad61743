// What the linear model reads, and how it learns. HAT and S-GEAR build on the same parts.
#pragma once

#include "layers/basic.h"
#include "train/model.h"

namespace fg {

// mean = keep * mean + (1 - keep) * x, where keep halves a row's weight every `half_life` steps.
class RunningMean {
 public:
  explicit RunningMean(double half_life) : keep_(std::pow(0.5, 1 / half_life)) {}

  const Tensor& add(const Tensor& x) {
    mean_ = keep_ * mean_ + (1 - keep_) * x;
    return mean_;
  }

 private:
  double keep_;
  Tensor mean_ = zeros({});
};

// The means reach back a quarter of an action, one action, and four. `pace` is an action's time in steps.
class RowMemory {
 public:
  static constexpr int64_t kParts = 4;

  RowMemory(Standardizer standardizer, double pace)
      : standardizer_(std::move(standardizer)), recent_(pace / 4), middle_(pace), distant_(4 * pace) {}

  // Takes the next row, F wide, and gives [1, 4 F].
  Tensor add(const std::vector<float>& row) {
    Tensor raw({1, std::ssize(row)}, {});
    std::ranges::copy(row, raw.mutable_data<float>());
    const Tensor x = standardizer_(raw);
    return concat({x, recent_.add(x), middle_.add(x), distant_.add(x)}, 1);
  }

 private:
  Standardizer standardizer_;
  RunningMean recent_, middle_, distant_;
};

// The steps of video i that are trained on, each with its class. In detection that is the action under way,
// or the background, which is the last class. In anticipation it is the action that starts tau_a later.
std::multimap<int64_t, int64_t> labelled_steps(Model& model, const Dataset& data, size_t i);

// A sample for each of those steps, with "inputs" [B, 4 F] and "labels" [B].
// The inputs are computed once. If they would take more than 1 GiB, only every n-th sample is kept.
// n is at least `every`.
Samples linear_samples(Model& model, const Dataset& data, const Standardizer& standardizer,
                       double pace_seconds, int64_t every = 1);

// A step of Adam moves a logit by up to lr for each input, so wider rows get a lower lr.
inline double linear_lr(int64_t width) { return std::min(0.5 / static_cast<double>(width), 0.02); }
inline constexpr double kLinearBiasLr = 0.1, kLinearDecay = 0.04;

// Under that decay, a class with a small `share` of the steps would never beat the background.
inline double detection_decay(double share) { return std::min(25 * share * share, kLinearDecay); }

class LinearLearner : public Learner {
 public:
  LinearLearner(Linear& layer, double lr, double weight_decay)
      : layer_(layer),
        adam_({{{{"weight", layer.weight}}, lr, weight_decay}, {{{"bias", layer.bias}}, kLinearBiasLr}}) {}

  Module& model() override { return layer_; }
  Optimizer& optimizer() override { return adam_; }

  std::vector<LossTerm> terms(const Batch& batch) const override {
    return {{"cross_entropy", 1, static_cast<double>(batch.at("labels").numel())}};
  }
  std::vector<Tensor> forward(const Batch& part) override {
    const Tensor logits = layer_(part.at("inputs").to(layer_.options()));
    return {sum(cross_entropy(logits, part.at("labels").to(logits.device())))};
  }
  bool replayable() const override { return true; }

 private:
  Linear& layer_;
  Adam adam_;
};

}  // namespace fg
