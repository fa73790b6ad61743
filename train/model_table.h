// The table of models: what the commands know of each before there is a run of it.
#pragma once

#include "train/checks/golden.h"
#include "train/checks/workloads.h"
#include "train/run/papers.h"

namespace fg {

class Model;
struct Import;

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
