// HAT behind the model interface. Training fits the network and then, with that frozen, the suppression
// network.
#pragma once

#include "data/windows.h"
#include "engine/replay.h"
#include "models/hat/sliding.h"
#include "models/hat/voting.h"
#include "train/hat/training.h"
#include "train/linear/regression.h"

namespace fg::hat {

// Class probabilities and regressions of one video's steps. The weights must not change while it is in use.
class Predictor {
 public:
  // `windows` must outlive it.
  Predictor(const Network& network, const Windows& windows, Standardizer standardizer = {});

  // It is fastest when `first` follows the steps of the call before.
  Predictions operator()(int64_t first, int64_t count);

 private:
  const Windows& windows_;
  Standardizer standardizer_;
  Options options_;
  std::shared_ptr<SlidingNetwork> sliding_;
  Replay replay_;
  int64_t next_ = -1;
};

// Ours: the linear model's classifier of single steps, which has a say in the voting.
struct StepClassifier {
  explicit StepClassifier(const Config& config);
  TensorMap state() const;  // what suppression.safetensors then holds

  Linear layer;
  Standardizer standardizer;
};

// Voting on one video.
class Voter {
 public:
  Voter(const RunSettings& settings, const StepClassifier& classifier, const Clock& clock);

  // Takes the next step's features and proposals, and gives those to report now.
  std::vector<Proposal> push(const std::vector<float>& row, const std::vector<Proposal>& proposals);
  std::vector<Proposal> finish() { return detector_.finish(); }

 private:
  Linear layer_;
  RowMemory memory_;
  VotingDetector detector_;
};

class Hat : public Model {
 public:
  Hat() : Model("hat") {}

  RunSettings& settings() override { return settings_; }
  void build() override { network_.emplace(settings_.config); }
  Network& network() override { return *network_; }
  bool fit(Loop& loop, const Plan& plan) override;
  std::unique_ptr<Streamer> stream(const Clock& clock, int64_t batch) override;

  void derive_settings(const Plan& plan) override;
  void initialize(const Plan& plan) override;

  void load(const RunFolder& run, Device device) override;
  Results detect(const Dataset& data) override;
  Detection detection_of(const Proposal& proposal, const Clock& clock) const;

  Printout describe(const Plan& plan) override;
  std::optional<Workload> training_workload(int64_t batch, Device device) override;

  // Without either, detection is offline.
  std::optional<SuppressionNetwork> suppression;
  std::optional<StepClassifier> step_classifier;

 private:
  // The network's output on every step of each video, which is passed to `use` with the video's number.
  void predict(const Dataset& data, const std::function<void(size_t, const Predictions&)>& use);
  std::vector<Detection> detect(const Predictions& predictions, const Array& rows, const Clock& clock) const;

  bool fit_network(Loop& loop, const Plan& plan);
  bool fit_suppression(Loop& loop, const Plan& plan);
  bool fit_step_classifier(Loop& loop, const Plan& plan);
  void choose_thresholds(const Dataset& known);

  RunSettings settings_;
  std::optional<Network> network_;

  // Only in training. The learner's network reads features through the whole standardizer.
  Actions actions_;
  Standardizer whole_standardizer_;
  std::optional<Network> unfolded_network_;
  std::optional<SuppressionNetwork> new_suppression_;
};

// Each is in the file of its name.
std::vector<Recipe> recipes();
std::vector<PublishedTable> published_tables();
TensorMap recompute_golden(const Safetensors& golden, Device device);
std::vector<Benchmark> benchmarks();
std::unique_ptr<Model> import(const Import& request);

}  // namespace fg::hat
