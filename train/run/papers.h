// What a model's paper published: settings by name, and tables of figures.
#pragma once

#include <set>

#include "train/run/settings.h"

namespace fg {

struct ModelKind;

struct Recipe {
  std::string name, about;
  std::vector<std::string> confirmed, inferred;  // assignments, over the model's standard values
};

// Applies one of the model's recipes, or a JSON file of settings such as a run's config.json, or nothing.
void apply_recipe(const std::string& name_or_file, const ModelKind& kind, Settings& settings);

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
};

// Differences that several tables have.
inline constexpr const char* kOwnRandomNumbers =
    "Initial weights, dropout and the order of samples come from our own random numbers.";
inline constexpr const char* kInferredSettings =
    "Some settings are inferred: `foregrad recipes NAME` marks them.";

}  // namespace fg
