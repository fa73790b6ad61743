#include "train/cli/training_options.h"
#include "train/run/baseline.h"
#include "train/run/training.h"

namespace fg::cli {
namespace {

const ModelKind& model_to_train(const std::string& name, const TrainingRequest& request) {
  if (request.resume) {
    const ModelKind& stored = read_model(RunFolder(request.run))->kind;
    if (name.empty() || &model_named(name) == &stored) return stored;
    throw InputError(request.run, " is a run of ", stored.name, ", not of ", model_named(name).name);
  }
  if (!name.empty()) model_named(name);  // a mistake in it is told first
  if (name.empty() || request.data.annotations.empty() || request.data.media().empty() ||
      request.run.empty()) {
    throw InputError(
        "train needs all of: foregrad train ", model_names(),
        " --annotations FILE --features DIR --out RUN\n",
        "--videos DIR may stand in place of --features. To finish a run: foregrad train --resume RUN");
  }
  return model_named(name);
}

TrainingOutcome outcome_for(const ModelKind& kind, const TrainingRequest& request) {
  const RunFolder run(request.run);
  if (!request.resume || !is_complete(run)) return fg::train(kind, request);
  if (!request.assignments.empty()) {
    throw InputError(run.path(), " is finished, so ", in_quotes(request.assignments[0]),
                     " would change nothing. To train on, start a new run with --init ", run.path().string());
  }
  // Its scores are printed again, and must not pass for those of other data.
  if (!request.data.annotations.empty() || !request.data.media().empty()) make_plan(*kind.make(), request);
  return outcome_of_finished(run);
}

}  // namespace

Status train(CommandLine& line) {
  std::string name;
  Path tape;
  line.option("model", name, model_names(), "`foregrad --help` says what each does");
  TrainingOptions options(line);
  TrainingRequest& given = options.given;
  options.add_recipe();
  options.add_start_and_stop();
  line.option("--folds", given.data.cross_validation.folds, 2, 1000,
              "Cross-validate in this many folds, and keep a model that is trained on all videos");
  line.option("--out", given.run, "RUN", "The run folder to write");
  line.flag("--overwrite", given.overwrite, "Replace the run in --out");
  line.option("--draw-tape", tape, "FILE", "Write the first step's tape, for Graphviz");
  line.option("--resume", given.run, "RUN", "Go on with an unfinished run");
  line.exclude("--resume", {"--out", "--recipe", "--init", "--prototypes", "--folds", "--overwrite"});
  line.parse();

  given.resume = line.has("--resume");
  require_same_on_all_ranks(Json{{"--resume", given.resume}});
  if (given.resume) prepare_to_resume(given.run);
  const ModelKind& kind = model_to_train(name, given);
  const TrainingRequest request = options.request(kind);
  if (!tape.empty() && ranks::leads()) {
    require_free_output(tape, given.overwrite);
    on_next_tape = [&](const std::string& graph) {
      write_file(tape, [&](std::ostream& out) { out << graph; });
    };
  }
  const Stopwatch watch;
  const auto [finished, steps, epoch, test, new_steps] = outcome_for(kind, request);

  const bool was_tested = finished && !test.object.is_null();
  const Printout baseline =
      was_tested ? keep_baseline(RunFolder(request.run), request.data, line.device) : Printout{};

  const std::string run = request.run;
  std::string lines =
      text("Stopped after ", counted(steps, "step"), ". Go on with: foregrad train --resume ", run, '\n');
  if (finished) {
    lines = text(test.lines, baseline.lines, "\nThe run is in ", run, ", with the weights of epoch ", epoch,
                 ". This took ", as_duration(watch.seconds()), ".\n");
    if (was_tested) lines += text("See it with: foregrad report ", run, '\n');
  }
  Json object = {{"run", run},
                 {"finished", finished},
                 {"steps", steps},
                 {"epoch", epoch},
                 {"seconds", watch.seconds()},
                 {"test", test.object},
                 {"baseline", baseline.object}};
  if (test.object.contains("folds")) object.update(test.object);
  line.print(object, lines);
  return status_of_training();
}

}  // namespace fg::cli
