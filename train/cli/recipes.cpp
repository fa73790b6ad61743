#include "train/run/recipes.h"

#include "data/parse.h"
#include "train/cli/commands.h"
#include "train/hat/hat_settings.h"
#include "train/sgear/sgear_settings.h"

namespace fg::cli {
namespace {

// Every setting, as an object and for reading.
std::pair<Json, std::string> in_full(const std::string& recipe, const std::string& model) {
  hat::RunSettings of_hat;
  sgear::RunSettings of_sgear;
  Settings& settings = model == "hat" ? static_cast<Settings&>(of_hat) : of_sgear;
  apply_recipe(recipe, model, settings);
  of_sgear.complete();
  return {{{"model", model},
           {"settings", settings.to_json()},
           {"inferred", settings.keys_from(Source::inferred)}},
          settings.listing()};
}

}  // namespace

Status recipes(const Arguments& arguments) {
  Json all;
  std::string summary, model;
  for (const Recipe& recipe : fg::recipes()) {
    const auto [object, listing] = in_full(recipe.name, recipe.model);
    (all[recipe.name] = object)["about"] = recipe.about;
    const std::string heading = text(recipe.name, ": ", recipe.about, '\n');
    if (recipe.name == folded(arguments.subject)) {
      print(arguments, all[recipe.name], heading + listing);
      return kSuccess;
    }
    if (std::exchange(model, recipe.model) != recipe.model) {
      summary += text("For `train ", model, " --recipe NAME`\n");
    }
    summary += "  " + heading;
  }
  if (arguments.subject.empty()) {
    print(arguments, all, summary + "\nPrint one in full with `foregrad recipes NAME`.\n");
  } else if (!std::filesystem::exists(arguments.subject)) {
    throw InputError(in_quotes(arguments.subject),
                     " is neither a file nor a recipe. `foregrad recipes` lists them.");
  } else {
    const auto [object, listing] =
        in_full(arguments.subject, field(read_json(arguments.subject), "model") == "sgear" ? "sgear" : "hat");
    print(arguments, object, listing);
  }
  return kSuccess;
}

}  // namespace fg::cli
