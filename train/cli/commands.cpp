#include "train/cli/commands.h"

#include <iostream>
#include <list>

#include "data/outputs.h"
#include "data/parse.h"
#include "train/inputs/extractor.h"
#include "train/run/interruption.h"

namespace fg::cli {

void print(const Arguments& arguments, const Json& object, const std::string& readable) {
  std::cout << (arguments.json ? dump(object) + '\n' : readable) << std::flush;
  if (!std::cout) throw Error("cannot write to standard output");
}

std::vector<std::string> assignments_with_seed(const Arguments& arguments) {
  std::vector<std::string> assignments = arguments.assignments;
  if (!arguments.seed) return assignments;
  const std::string seed = text("seed=", *arguments.seed);
  for (const std::string& assignment : assignments) {
    if (key_of(assignment) != "seed" || assignment == seed) continue;
    throw InputError("--seed ", *arguments.seed, " contradicts --set ", assignment, ". Give one of them.");
  }
  assignments.push_back(seed);
  return assignments;
}

void allow_only(const Arguments& arguments, const std::vector<std::string>& keys) {
  for (const std::string& assignment : arguments.assignments) {
    if (std::find(keys.begin(), keys.end(), key_of(assignment)) != keys.end()) continue;
    throw InputError("this command cannot change ", key_of(assignment), ". Its --set takes ",
                     some_of(keys, keys.size()), ".");
  }
}

void require_free_output(const std::string& file, bool overwrite) {
  if (file.empty()) return;
  const Path out = std::filesystem::absolute(file);
  if (std::filesystem::is_directory(out) || !std::filesystem::is_directory(out.parent_path())) {
    throw InputError("the output is ", in_quotes(file), "; it must name a file in a folder that exists");
  }
  if (std::filesystem::exists(out) && !overwrite) {
    throw InputError(file, " exists. Choose another name, or replace it with --overwrite.");
  }
  static std::list<Output> outputs;  // for the rest of the command
  outputs.emplace_back(file);
}

std::vector<std::string> live_keys() {
  return {"step_seconds",    "window_seconds", "folder_rate",   "extractor",        "postprocess",
          "score_threshold", "nms_iou",        "osn_threshold", "report_threshold", "crops"};
}

DataPlaces places_in(const Arguments& arguments) {
  return {arguments.annotations, arguments.features, arguments.videos};
}

std::string model_named(const std::string& word) {
  std::string model = folded(word);
  std::erase(model, '-');
  if (model.empty() || model == "hat" || model == "sgear") return model;
  throw InputError("unknown model ", in_quotes(word), ". The models are hat and sgear.");
}

std::vector<std::string> training_assignments(const Arguments& arguments, const std::string& model) {
  std::vector<std::string> assignments = assignments_with_seed(arguments);
  if (arguments.backbone.empty()) return assignments;
  if (arguments.videos.empty()) throw InputError("--backbone needs --videos");
  assignments.push_back(model == "hat" ? "extractor=" + extractor_named(arguments.backbone)
                                       : "backbone=" + arguments.backbone);
  return assignments;
}

TrainingRequest training_request(const Arguments& arguments, const std::string& model) {
  return {.run = arguments.resume.empty() ? arguments.out : arguments.resume,
          .resume = !arguments.resume.empty(),
          .overwrite = arguments.overwrite,
          .data = places_in(arguments),
          .recipe = arguments.recipe,
          .assignments = training_assignments(arguments, model),
          .init = arguments.init,
          .prototypes = {arguments.prototypes.begin(), arguments.prototypes.end()},
          .max_steps = arguments.max_steps,
          .device = arguments.device};
}

Status status_of_training() {
  return Interruption::received() == 0 ? kSuccess : static_cast<Status>(128 + Interruption::received());
}

}  // namespace fg::cli
