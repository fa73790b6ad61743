
#include "engine/ranks.h"
#include "train/cli/commands.h"
#include "train/hat/plan.h"
#include "train/hat/training.h"
#include "train/run/progress.h"
#include "train/run/resuming.h"
#include "train/sgear/plan.h"
#include "train/sgear/training.h"

namespace fg::cli {
namespace {

std::string model_to_train(const Arguments& arguments) {
  const std::string model = model_named(arguments.subject);
  if (!arguments.resume.empty()) {
    std::string stored = RunFolder(arguments.resume).model_name();
    if (model.empty() || model == stored) return stored;
    throw InputError(arguments.resume, " is a run of ", stored, ", not of ", model);
  }
  if (model.empty() || arguments.annotations.empty() ||
      (arguments.features.empty() && arguments.videos.empty()) || arguments.out.empty()) {
    throw InputError(
        "train needs all of: foregrad train hat|sgear --annotations FILE --features DIR --out RUN\n",
        "--videos DIR may stand in place of --features. To finish a run: foregrad train --resume RUN");
  }
  return model;
}

TrainingOutcome outcome_for(const TrainingRequest& request, const std::string& model) {
  const RunFolder run(request.run);
  if (!request.resume || !is_concluded(run)) {
    return model == "hat" ? hat::train(request) : sgear::train(request);
  }
  if (!request.assignments.empty()) {
    throw InputError(run.path().string(), " is finished, so ", in_quotes(request.assignments[0]),
                     " would change nothing. To train on, start a new run with --init ", run.path().string());
  }
  // Its scores are printed again, and must not pass for those of other data.
  const bool names_data = !request.data.annotations.empty() || !request.data.media().empty();
  if (names_data && model == "hat") hat::plan_resumed_run(request);
  if (names_data && model == "sgear") sgear::Plan{request};
  return outcome_of_finished(run);
}

}  // namespace

Status train(const Arguments& arguments) {
  if (!arguments.resume.empty()) prepare_to_resume(arguments.resume);
  const std::string model = model_to_train(arguments),
                    run = arguments.resume.empty() ? arguments.out : arguments.resume;
  const TrainingRequest request = training_request(arguments, model);
  if (!arguments.tape.empty() && ranks::leads()) {
    require_free_output(arguments.tape, arguments.overwrite);
    on_next_tape = [&](const std::string& graph) {
      write_file(arguments.tape, [&](std::ostream& out) { out << graph; });
    };
  }
  const Stopwatch watch;
  const auto [finished, steps, epoch, scores, table] = outcome_for(request, model);
  print(arguments,
        {{"run", run},
         {"finished", finished},
         {"steps", steps},
         {"epoch", epoch},
         {"seconds", watch.seconds()},
         {"test", scores}},
        finished ? text(table, "\nThe run is in ", run, ", with the weights of epoch ", epoch, ". This took ",
                        as_duration(watch.seconds()), ".\n",
                        scores.is_null() ? "" : text("See it with: foregrad report ", run, '\n'))
                 : text("Stopped after ", counted(steps, "step"), ". Go on with: foregrad train --resume ",
                        run, '\n'));
  return status_of_training();
}

}  // namespace fg::cli
