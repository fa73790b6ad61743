// The table of models: what the commands know of each before there is a run of it.
#pragma once

#include "data/safetensors.h"
#include "train/checks/workloads.h"
#include "train/run/papers.h"

namespace fg {

class Model;
struct Import;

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
  Json old_settings = {};                        // see train/run/old_values.h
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

std::string model_names();  // "a|b|c"

}  // namespace fg
