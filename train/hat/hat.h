// HAT behind the model interface. Training fits the network and then, with that frozen, the suppression
// network.
#pragma once

#include "train/hat/detector.h"
#include "train/hat/training.h"
#include "train/model.h"

namespace fg::hat {

class Hat : public Model {
 public:
  Hat() : Model("hat") {}

  RunSettings& settings() override { return settings_; }
  void build() override;
  Module& network() override { return detector_->network; }
  bool fit(Loop& loop, const Plan& plan) override;
  std::unique_ptr<Streamer> stream(const Clock& clock, int64_t batch) override;

  void derive_settings(const Plan& plan) override;
  void initialize(const Plan& plan) override;

  void load(const RunFolder& run, Device device) override;
  Results detect(const Dataset& data) override { return detector_->detect(data); }

  Printout describe(const Plan& plan) override;
  std::optional<Workload> training_workload(int64_t batch, Device device) override;

 private:
  bool fit_network(Loop& loop, const Plan& plan);
  bool fit_suppression(Loop& loop, const Plan& plan);
  void choose_thresholds(const Dataset& known);

  RunSettings settings_;
  std::optional<Detector> detector_;

  // Only in training. The learner's network reads features through the whole standardizer: see folding.h.
  Actions actions_;
  Standardizer whole_standardizer_;
  std::optional<Network> unfolded_network_;
  std::optional<SuppressionNetwork> suppression_;
};

// Each is in the file of its name.
std::unique_ptr<Streamer> make_streamer(const Detector& detector, const Clock& clock, int64_t batch);
std::vector<Recipe> recipes();
std::vector<PublishedTable> published_tables();
TensorMap recompute_golden(const Safetensors& golden, Device device);
std::vector<Benchmark> benchmarks();
std::unique_ptr<Model> import(const Import& request);

}  // namespace fg::hat
