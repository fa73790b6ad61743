#include "data/json.h"
#include "train/cli/commands.h"
#include "train/hat/run.h"

namespace fg::cli {

Status eval(const Arguments& arguments) {
  const RunFolder run(arguments.subject);
  hat::RunConfig config = hat::RunConfig::read(run);
  config.settings.assign(arguments.assignments);
  allow_only(arguments, {"postprocess", "score_threshold", "nms_iou", "osn_threshold", "tious", "test_subset",
                         "step_seconds", "batch_size", "micro_batch"});
  if (!arguments.annotations.empty()) config.annotations = arguments.annotations;
  if (!arguments.features.empty()) config.features = arguments.features;
  for (const Path& path : {config.annotations, config.features}) {
    if (std::filesystem::exists(path)) continue;
    throw InputError(path.string(),
                     " does not exist. Say where the data are with --annotations and --features.");
  }
  if (arguments.subset.empty() && !config.settings.has_test_subset()) {
    throw InputError("the run has no test subset. Name one with --subset.");
  }
  if (config.settings.step_seconds == 0) throw InputError("step_seconds must be more than 0");
  if (std::filesystem::exists(arguments.out) && !arguments.overwrite) {
    throw InputError(arguments.out, " exists. Choose another name, or replace it with --overwrite.");
  }

  const std::string subset = arguments.subset.empty() ? config.settings.test_subset : arguments.subset;
  const hat::Dataset data = hat::open_subset(config, subset);
  const hat::Evaluation evaluation(hat::load_detector(run, config, arguments.device), data, subset);
  Json object = evaluation.to_json();
  object["finished"] = run.finished();
  if (!arguments.out.empty()) write_results(arguments.out, evaluation.results);
  print(arguments, object, evaluation.table());
  return kSuccess;
}

}  // namespace fg::cli
