// S-GEAR behind the model interface, and the parts of its training.
#pragma once

#include "train/model.h"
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

// A batch has "clips" [B, T, ...], "label" [B] and "past_labels" [B, T], and may have "memory" [B, 4 D].
// For the classifier of single steps, it may also have "step" [B, D] and "step_label" [B].
class NetworkLearner : public Learner {
 public:
  NetworkLearner(const RunSettings& settings, Network network, const Tensor& language);

  Module& model() override { return network_; }
  Optimizer& optimizer() override { return *optimizer_; }
  std::vector<LossTerm> terms(const Batch& batch) const override;
  Batch inputs(const Batch& batch) const override;
  std::vector<Tensor> forward(const Batch& part) override;
  bool replayable() const override { return true; }

 private:
  Network network_;
  Tensor language_;
  std::unique_ptr<Optimizer> optimizer_;
};

Samples training_samples(const Loader& loader, const std::vector<Clip>& clips);

// Ours. A random share, of up to `most`, of another sample's features is mixed into each.
Samples with_feature_mix(const Samples& samples, double most);

// Ours. Each sample also gets a random step of `data`, which must outlive the result.
Samples with_steps(const Samples& samples, const Dataset& data, const std::vector<ActionClass>& classes,
                   const Standardizer& standardizer);

class Sgear : public Model {
 public:
  Sgear() : Model("sgear") {}
  explicit Sgear(const Path& run) : Sgear() { read_config(RunFolder(run)); }  // without its weights

  RunSettings& settings() override { return settings_; }
  void build() override { network_.emplace(settings_.config); }
  Network& network() override { return *network_; }
  bool fit(Loop& loop, const Plan& plan) override;
  std::unique_ptr<Streamer> stream(const Clock& clock, int64_t batch) override;

  // stages.cpp: the paper trains in stages, and each takes its settings from those before.
  void configure(const TrainingRequest& request) override;
  void derive_settings(const Plan& plan) override;

  Dataset open(std::vector<Video> videos, const Annotations& annotations, Use use, Device device) override;
  int64_t count_samples(const Plan& plan) override;
  void initialize(const Plan& plan) override;

  void load(const RunFolder& run, Device device) override;
  TensorMap inputs() override;

  // prediction.cpp
  SampleLogits anticipate(const Dataset& data, double tau_a) override { return logits(data, tau_a, 1); }
  SampleLogits roll_out(const Dataset& data, double tau_a) override;
  double roll_out_step() override { return 1 / settings_.frame_rate; }
  Json dense_scores(const Dataset& data) override;

  TensorMap prototypes() override;
  Printout describe(const Plan& plan) override;
  std::optional<Workload> training_workload(int64_t batch, Device device) override;

 private:
  using Pick = std::function<Tensor(const Output&)>;

  std::span<const Track> tracks_of(const Dataset& data) const;
  const Loader& loader();
  void read_inputs(const RunFolder& run);

  bool asks_for_frames(const TrainingRequest& request) const;
  void follow_earlier_stages();
  void settle_semantic_loss();

  // start.cpp: the weights that training starts from.
  void start(const Plan& plan);
  void start_from_features(const Dataset& train);
  void transfer_from(Sgear& earlier);
  Tensor recognized_prototypes(const Plan& plan);

  // [clips, ...] on the CPU: what `pick` takes from the output after `steps`, averaged over the crops.
  Tensor run(std::vector<Clip> clips, int64_t steps, const Pick& pick);
  SampleLogits logits(const Dataset& data, double tau_a, int64_t steps);

  RunSettings settings_;
  std::optional<Network> network_;
  Tensor language_;    // the language prototypes, [K, any], if it has any
  ActionOrder order_;  // if it has an order_weight

  Dataset media_;  // the videos that were opened last
  std::vector<Track> tracks_;
  std::optional<Loader> loader_;
  std::vector<Clip> clips_, test_clips_;  // only in training
};

// Each is in the file of its name.
std::vector<Recipe> recipes();
std::vector<PublishedTable> published_tables();
TensorMap recompute_golden(const Safetensors& golden, Device device);
std::vector<Benchmark> benchmarks();
std::unique_ptr<Model> import(const Import& request);

}  // namespace fg::sgear
