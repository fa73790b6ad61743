#include "data/faults.h"
#include "data/json.h"
#include "data/parse.h"
#include "train/cli/commands.h"
#include "train/hat/training.h"
#include "train/progress.h"

namespace fg::cli {

Status train(const Arguments& arguments) {
  const bool resuming = !arguments.resume.empty();
  if (!arguments.subject.empty() && folded(arguments.subject) != "hat") {
    throw InputError("unknown model ", in_quotes(arguments.subject), ". This version trains hat.");
  }
  if (!resuming && (arguments.subject.empty() || arguments.annotations.empty() ||
                    arguments.features.empty() || arguments.out.empty())) {
    throw InputError("train needs all of: foregrad train hat --annotations FILE --features DIR --out RUN\n",
                     "or, to finish a run: foregrad train --resume RUN");
  }
  const hat::TrainingRequest request{.run = resuming ? arguments.resume : arguments.out,
                                     .annotations = arguments.annotations,
                                     .features = arguments.features,
                                     .recipe = arguments.recipe,
                                     .assignments = assignments_with_seed(arguments),
                                     .init = arguments.init,
                                     .overwrite = arguments.overwrite,
                                     .max_steps = arguments.max_steps,
                                     .device = arguments.device};
  const Stopwatch watch;
  const auto [finished, steps, epoch, test] =
      resuming ? hat::resume_training(request) : hat::start_training(request);

  const std::string run = request.run.string();
  print(arguments,
        {{"run", run},
         {"finished", finished},
         {"steps", steps},
         {"epoch", epoch},
         {"seconds", watch.seconds()},
         {"test", test ? test->to_json() : Json()}},
        finished ? text(test ? test->table() : "", "The run is in ", run, ", with the weights of epoch ",
                        epoch, ". This took ", as_duration(watch.seconds()), ".\n")
                 : text("Stopped after ", counted(steps, "step"), ". Go on with: foregrad train --resume ",
                        run, '\n'));
  return kSuccess;
}

}  // namespace fg::cli
