// The table of models: what the commands know of each before there is a run of it.
#pragma once

#include <set>

#include "data/safetensors.h"
#include "train/checks/workloads.h"
#include "train/run/settings.h"

namespace fg {

class Model;
struct Import;

// A paper's settings.
struct Recipe {
  std::string name, about;
  std::vector<std::string> confirmed, inferred;  // assignments, over the model's standard values
};

struct PublishedTable {
  struct Row {
    std::string name;
    double percent;
    std::vector<std::string> assignments = {};
  };
  std::string name, about, recipe, metric;
  int folds;  // 0 if the data set has one split
  std::vector<Row> rows;
  std::vector<std::string> differences;  // of our protocol from the paper's

  // If the paper trains in stages: the settings that one takes from the stage before.
  std::set<std::string> inherited_keys = {};

  std::vector<std::string> tiny_model = {};  // the assignments that make a trial quick
};

// Differences that several tables have.
inline constexpr const char* kOwnRandomNumbers =
    "Initial weights, dropout and the order of samples come from our own random numbers.";
inline constexpr const char* kInferredSettings =
    "Some settings are inferred: `foregrad recipes NAME` marks them.";

// A golden file holds a small model's weights and a batch, with what PyTorch computed from them in float64.
// The scripts in tests/oracle write them, and docs/testing.md lists their tensors.
struct GoldenKind {
  std::string key;  // one that only the config of such a file has

  // Our value for every output/, loss/, grad/ and trace/ tensor that the file should have.
  TensorMap (*recompute)(const Safetensors& golden, Device device);

  double tolerance;  // of each tensor's largest element

  // More, in absolute terms, for a gradient of one element: it is a sum that can nearly cancel.
  double scalar_slack = 0;
};

struct ModelKind {
  std::string name;   // as it is typed, and as config.json has it
  std::string title;  // as messages have it
  std::string about;  // completes "TITLE ..." in the help
  std::function<std::unique_ptr<Model>()> make;

  // The rest may be left out.

  std::vector<std::string> inference_keys = {};  // its own settings that may change after training
  Json old_settings = {};                        // see with_old_values
  bool reads_frames = false;  // then --backbone is a part of the model, and not the extractor

  std::vector<Recipe> recipes = {};
  std::vector<PublishedTable> tables = {};
  std::optional<GoldenKind> golden = {};
  std::vector<Benchmark> benchmarks = {};

  // The model of a checkpoint by the paper's authors, with its settings. Null for another model's.
  std::function<std::unique_ptr<Model>(const Import&)> import = {};
};

const std::vector<ModelKind>& models();

// In any letter case, and with or without hyphens. Throws InputError if there is none.
const ModelKind& model_named(const std::string& word);

// What `train` and `report` compare every other model with. It has both tasks.
const ModelKind& baseline_model();

std::string model_names();  // "a|b|c"

// The model that has this recipe, or that this file of settings names, or else the first that has all its
// keys.
const ModelKind& model_of_recipe(const std::string& name_or_file);

// Applies one of the model's recipes, or a JSON file of settings such as a run's config.json, or nothing.
// Returns whether it was a run's config.json.
bool apply_recipe(const std::string& name_or_file, const ModelKind& kind, Settings& settings);

}  // namespace fg
