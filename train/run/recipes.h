// The papers' settings, by name.
#pragma once

#include "train/run/settings.h"

namespace fg {

struct Recipe {
  std::string model, name, about;
  std::vector<std::string> confirmed, inferred;  // assignments, over the model's standard values
};

const std::vector<Recipe>& recipes();

// Applies one of `model`'s recipes, or a JSON file of settings such as a run's config.json.
void apply_recipe(const std::string& name_or_file, const std::string& model, Settings& settings);

}  // namespace fg
