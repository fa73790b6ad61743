#include "train/hat/recipes.h"

#include "data/faults.h"
#include "data/json.h"
#include "data/parse.h"

namespace fg::hat {

// The authors published settings for EGTEA only. For the others, what the paper leaves out is inferred from
// OAT's code, from the features' publishers, from a fork of the authors' code, or from EGTEA.
const std::vector<Recipe>& recipes() {
  static const std::vector<Recipe> all = {
      {"egtea",
       "EGTEA Gaze+, 22 verbs, I3D features. Published average mAP over four folds: 21.5%.",
       {"num_classes=22", "feat_dim=2048", "step_seconds=0.5"},
       {}},
      {"epic",
       "EPIC-Kitchens-100, 97 verbs, SlowFast features. Published average mAP: 15.3%.",
       {"train_subset=training", "test_subset=validation", "step_seconds=0.533333"},
       {"num_classes=97", "feat_dim=2304", "history_tokens=16", "batch_size=256", "epochs=5", "lr_step=10"}},
      {"thumos",
       "THUMOS'14, 20 sports, two-stream TSN features. Published average mAP: 44.8%.",
       {"num_classes=20", "history_len=256", "short_len=64", "anchors=4,8,16,32,48,64",
        "tious=0.3,0.4,0.5,0.6,0.7"},
       {"feat_dim=4096", "history_tokens=16", "batch_size=128", "epochs=5", "lr_step=5"}},
      {"muses",
       "MUSES, 25 events in drama, I3D features. Published average mAP: 10.8%.",
       {"num_classes=25", "history_len=300", "short_len=150", "anchors=4,9,18,37,75,112,150",
        "tious=0.3,0.4,0.5,0.6,0.7"},
       {"feat_dim=2048", "history_tokens=16", "batch_size=128", "epochs=5", "lr_step=3"}},
  };
  return all;
}

RunSettings load_recipe(const std::string& name_or_file) {
  RunSettings settings;
  std::vector<std::string> names;
  for (const Recipe& recipe : recipes()) {
    names.push_back(recipe.name);
    if (recipe.name != folded(name_or_file)) continue;
    for (const std::string& assignment : recipe.confirmed) settings.set(assignment, Source::recipe);
    for (const std::string& assignment : recipe.inferred) settings.set(assignment, Source::inferred);
    return settings;
  }
  std::error_code error;
  if (!std::filesystem::exists(name_or_file, error)) {
    throw InputError(in_quotes(name_or_file), " is neither a file nor a recipe. The recipes are ",
                     some_of(names, names.size()), ".");
  }
  const Json file = read_json(name_or_file);
  settings.set_all(field(file, "settings").is_object() ? field(file, "settings") : file, name_or_file);
  return settings;
}

}  // namespace fg::hat
