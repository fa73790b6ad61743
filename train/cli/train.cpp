#include "data/parse.h"
#include "train/cli/commands.h"
#include "train/hat/training.h"
#include "train/progress.h"
#include "train/sgear/training.h"

namespace fg::cli {
namespace {

std::string model_to_train(const Arguments& arguments) {
  std::string model = folded(arguments.subject);
  std::erase(model, '-');
  if (!model.empty() && model != "hat" && model != "sgear") {
    throw InputError("unknown model ", in_quotes(arguments.subject), ". The models are hat and sgear.");
  }
  if (!arguments.resume.empty()) return model.empty() ? RunFolder(arguments.resume).model_name() : model;
  if (model.empty() || arguments.annotations.empty() ||
      (arguments.features.empty() && arguments.videos.empty()) || arguments.out.empty()) {
    throw InputError(
        "train needs all of: foregrad train hat|sgear --annotations FILE --features DIR --out RUN\n",
        "S-GEAR takes --videos DIR in place of --features. To finish a run: foregrad train --resume RUN");
  }
  return model;
}

TrainingOutcome finished_before(const RunFolder& run) {
  const Safetensors weights = run.weights();
  const auto noted = [&](const char* key) {
    return std::llround(std::clamp(parse_number(weights.note(key)).value_or(0), 0.0, 1e15));
  };
  return {true, noted("steps"), noted("epoch"), {}, "It was finished already. `foregrad eval` scores it.\n"};
}

}  // namespace

Status train(const Arguments& arguments) {
  const std::string model = model_to_train(arguments),
                    run = arguments.resume.empty() ? arguments.out : arguments.resume;
  TrainingRequest request{.run = run,
                          .resume = !arguments.resume.empty(),
                          .overwrite = arguments.overwrite,
                          .annotations = arguments.annotations,
                          .features = arguments.features,
                          .videos = arguments.videos,
                          .recipe = arguments.recipe,
                          .assignments = assignments_with_seed(arguments),
                          .init = arguments.init,
                          .prototypes = {arguments.prototypes.begin(), arguments.prototypes.end()},
                          .max_steps = arguments.max_steps,
                          .device = arguments.device};
  if (!arguments.backbone.empty()) request.assignments.push_back("backbone=" + arguments.backbone);
  const Stopwatch watch;
  const auto [finished, steps, epoch, scores, table] = request.resume && RunFolder(run).finished()
                                                           ? finished_before(RunFolder(run))
                                                       : model == "hat" ? hat::train(request)
                                                                        : sgear::train(request);
  print(arguments,
        {{"run", run},
         {"finished", finished},
         {"steps", steps},
         {"epoch", epoch},
         {"seconds", watch.seconds()},
         {"test", scores}},
        finished ? text(table, "\nThe run is in ", run, ", with the weights of epoch ", epoch, ". This took ",
                        as_duration(watch.seconds()), ".\n")
                 : text("Stopped after ", counted(steps, "step"), ". Go on with: foregrad train --resume ",
                        run, '\n'));
  return kSuccess;
}

}  // namespace fg::cli
