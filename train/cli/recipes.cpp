#include "train/hat/recipes.h"

#include "data/json.h"
#include "data/parse.h"
#include "train/cli/commands.h"

namespace fg::cli {

Status recipes(const Arguments& arguments) {
  Json all;
  std::string summary;
  for (const hat::Recipe& recipe : hat::recipes()) {
    const hat::RunSettings settings = hat::load_recipe(recipe.name);
    all[recipe.name] = {{"model", "hat"},
                        {"about", recipe.about},
                        {"settings", settings.to_json()},
                        {"inferred", settings.keys_from(Source::inferred)}};
    const std::string heading = text(recipe.name, ": ", recipe.about, '\n');
    if (recipe.name == folded(arguments.subject)) {
      print(arguments, all[recipe.name], heading + settings.listing());
      return kSuccess;
    }
    summary += heading;
  }
  if (arguments.subject.empty()) {
    print(
        arguments, all,
        summary +
            "\nPrint one in full with `foregrad recipes NAME`, and use it with `train hat --recipe NAME`.\n");
  } else {
    const hat::RunSettings from_file = hat::load_recipe(arguments.subject);
    print(arguments, {{"model", "hat"}, {"settings", from_file.to_json()}}, from_file.listing());
  }
  return kSuccess;
}

}  // namespace fg::cli
