#include "data/parse.h"
#include "train/cli/command_line.h"

namespace fg::cli {
namespace {

Printout every_setting(const std::string& recipe, const ModelKind& kind) {
  const std::unique_ptr<Model> model = kind.make();
  TrainingSettings& settings = model->settings();
  apply_recipe(recipe, kind, settings);
  settings.complete();
  return {{{"model", kind.name},
           {"settings", settings.to_json()},
           {"inferred", settings.keys_from(Source::inferred)}},
          settings.listing()};
}

}  // namespace

Status recipes(CommandLine& line) {
  std::string name;
  line.option("name", name, "NAME", "Print this one in full");
  line.parse();

  Printout all;
  for (const ModelKind& kind : models()) {
    if (!kind.recipes.empty()) all.lines += text("For `train ", kind.name, " --recipe NAME`\n");
    for (const Recipe& recipe : kind.recipes) {
      auto [object, listing] = every_setting(recipe.name, kind);
      object["about"] = recipe.about;
      const std::string heading = text(recipe.name, ": ", recipe.about, '\n');
      if (recipe.name == folded(name)) {
        line.print(object, heading + listing);
        return kSuccess;
      }
      all.add({{{recipe.name, object}}, "  " + heading});
    }
  }
  if (name.empty()) {
    line.print(all.object, all.lines + "\nPrint one in full with `foregrad recipes NAME`.\n");
    return kSuccess;
  }
  line.print(every_setting(name, model_of_recipe(name)));
  return kSuccess;
}

}  // namespace fg::cli
