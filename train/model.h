// What a model gives the commands, which know only its task: to detect actions, or to anticipate them.
// train/linear is the smallest model, and docs/extending.md adds one step by step.
#pragma once

#include "autograd/ops.h"
#include "data/stores/standardizer.h"
#include "train/inputs/likeness.h"
#include "train/model_settings.h"
#include "train/model_table.h"
#include "train/run/plan.h"
#include "train/tasks/anticipation.h"
#include "train/tasks/streamer.h"

namespace fg {

// A result in both forms that a command prints: the object of --json, and the lines for reading.
struct Printout {
  void add(const Printout& more) {
    if (!more.object.is_null()) object.update(more.object);
    lines += more.lines;
  }

  Json object = {};
  std::string lines = {};
};

class Model {
 public:
  explicit Model(const std::string& name) : kind(model_named(name)) {}
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  virtual ~Model() = default;

  // 1. Every model defines these five.

  virtual TrainingSettings& settings() = 0;

  // Makes the untrained network that the settings describe. Its state is what model.safetensors holds.
  virtual void build() = 0;
  virtual Module& network() = 0;

  // Trains the network with loop.fit. Returns false if that was stopped before its end.
  virtual bool fit(Loop& loop, const Plan& plan) = 0;

  // Runs the network on one video, whose rows arrive by `clock`. It may answer only every `batch` steps.
  // The model outlives the streamer.
  virtual std::unique_ptr<Streamer> stream(const Clock& clock, int64_t batch) = 0;

  // 2. The steps before training, in their order. Each has a default.

  // Takes the settings of --init, --recipe and --set.
  virtual void configure(const TrainingRequest& request);

  // The features of these videos, from files or from the extractor.
  virtual Dataset open(std::vector<Video> videos, const Annotations& annotations, Use use, Device device);

  // Chooses from the data, with settings().derive, what the user has not set.
  virtual void derive_settings(const Plan& /*plan*/) {}

  // A resumed run must have as many as it began with.
  virtual int64_t count_samples(const Plan& plan) { return plan.train.num_labelled_steps(); }

  // Builds the network and the standardizer as training starts with them.
  virtual void initialize(const Plan& plan);

  // 3. A trained model. By default it is scored through stream(), and so never sees the future.

  virtual void load(const RunFolder& run, Device device);
  virtual TensorMap inputs() { return standardizer.tensors(); }  // what inputs.safetensors holds

  virtual Results detect(const Dataset& data);

  // The logits of each segment, from what is seen until tau_a seconds before it.
  virtual SampleLogits anticipate(const Dataset& data, double tau_a);

  // 4. What only some models can do. The command that needs one refuses a model without it.

  // `eval --rollout` and `--dense`: anticipation that feeds the model its own predictions.
  virtual SampleLogits roll_out(const Dataset& data, double tau_a);
  virtual double roll_out_step() { return 0; }  // in seconds
  virtual Json dense_scores(const Dataset& data);

  // `neighbours`: a vector for each class, under "visual" and perhaps "language".
  virtual TensorMap prototypes() { return {}; }

  // `check`: notes on how the settings suit the data, and a training step on random data for it to time.
  virtual Printout describe(const Plan& /*plan*/) { return {}; }
  virtual std::optional<Workload> training_workload(int64_t /*batch*/, Device /*device*/) { return {}; }

  // config.json holds the settings and the members below. Reading throws InputError on another model's run.
  Json config();
  void read_config(const RunFolder& run);
  void move_data(const DataPlaces& to);  // takes the places that are not empty

  // The weights of a run that had other classes, made fit for the network that has just been built. A class
  // that both have keeps its rows, and a new class has those of the network.
  TensorMap with_own_classes(TensorMap weights, const std::vector<ActionClass>& earlier);
  void load_initial_weights();  // from `init`, in that way

  const ModelKind& kind;
  std::vector<ActionClass> classes;
  DataPlaces data;
  Path init, visual_prototypes, language_prototypes;  // what training started from, if anything
  std::vector<std::string> skipped_stages;            // of its paper's training
  int64_t num_samples = 0;

  Standardizer standardizer;  // of the features that the network reads
  Likeness likeness;          // of new features to those of training. load() reads it
};

// The model of a run, with its settings and without its weights.
std::unique_ptr<Model> read_model(const RunFolder& run);

}  // namespace fg
