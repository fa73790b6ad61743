#include "train/run/import.h"

#include <iostream>

#include "train/cli/command_line.h"
#include "train/run/training.h"

namespace fg::cli {
namespace {

std::unique_ptr<Model> model_of(const Import& request) {
  std::vector<std::string> titles;
  for (const ModelKind& kind : models()) {
    if (!kind.import) continue;
    if (std::unique_ptr<Model> model = kind.import(request)) return model;
    titles.push_back(kind.title);
  }
  throw InputError(request.weights.path,
                   " holds the weights of none of these models: ", some_of(titles, titles.size()));
}

// From the annotations if there are any, and otherwise numbers.
std::vector<ActionClass> imported_classes(const Path& annotations, const TrainingSettings& settings,
                                          const Path& checkpoint) {
  const int64_t count = settings.to_json().at("num_classes");
  std::vector<ActionClass> classes;
  for (int64_t k = 0; k < count && annotations.empty(); ++k) classes.push_back({text(k), text(k)});
  if (!annotations.empty()) classes = read_labels(annotations, label_options(settings)).table;
  if (std::ssize(classes) == count) return classes;
  throw InputError(annotations, " has ", classes.size(), " classes, and ", checkpoint, " has ", count);
}

}  // namespace

Status import(CommandLine& line) {
  Path checkpoint, suppression, out;
  DataPlaces places;
  std::string recipe;
  line.option("checkpoint", checkpoint, "FILE", "Such as ckp_best.pth.tar");
  line.option("--out", out, "RUN", "The run folder to write");
  line.option("--suppression", suppression, "FILE",
              "A detector's second checkpoint. Without it, detection is offline");
  line.data_options(places);
  line.option("--recipe", recipe, "NAME|FILE", "The settings that it was trained with");
  line.set_option("Change a setting");
  line.flag("--overwrite", line.overwrite, "Replace the run in --out");
  line.require({"checkpoint", "--out"});
  line.parse();

  RunFolder run(out);
  run.reserve(line.overwrite);
  ForeignWeights weights(checkpoint);
  Import request{recipe, line.assignments, weights, {}};
  if (!suppression.empty()) request.suppression.emplace(suppression);
  const std::unique_ptr<Model> model = model_of(request);
  const TensorMap tensors = weights.tensors(), inputs = request.inputs();
  model->build();
  load_state(tensors, model->network().state(), checkpoint);
  model->classes = imported_classes(places.annotations, model->settings(), checkpoint);
  model->data = places;
  std::cerr << model->settings().listing();

  Json config = model->config();
  config["imported_from"] = digests_of({checkpoint, suppression});
  run.create(config, line.overwrite);
  if (!inputs.empty()) write_safetensors(run.inputs(), inputs);
  if (request.suppression) write_safetensors(run.suppression(), request.suppression->tensors());
  write_weights(run, tensors, {true, 0, 0});
  line.print({{"run", out.string()}, {"model", model->kind.name}, {"tensors", tensors.size()}},
             text("Imported ", counted(std::ssize(tensors), "tensor"), " into ", out, ".\n"));
  return kSuccess;
}

}  // namespace fg::cli
