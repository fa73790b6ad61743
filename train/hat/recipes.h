// The paper's settings for its four data sets.
#pragma once

#include "train/hat/settings.h"

namespace fg::hat {

struct Recipe {
  std::string name, about;
  std::vector<std::string> confirmed, inferred;  // assignments, over the presets
};

const std::vector<Recipe>& recipes();

// A recipe by name, or a JSON file of settings such as a run's config.json.
RunSettings load_recipe(const std::string& name_or_file);

}  // namespace fg::hat
