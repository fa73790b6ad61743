#include "data/stores/units.h"
#include "engine/ranks.h"
#include "train/cli/commands.h"
#include "train/distributed/sharing.h"
#include "train/hat/run.h"
#include "train/inputs/fingerprint.h"
#include "train/run/provenance.h"
#include "train/run/run_paths.h"
#include "train/sgear/predictor.h"
#include "train/tasks/anticipation_metrics.h"

namespace fg::cli {
namespace {

std::vector<std::string> eval_keys(std::vector<std::string> keys) {
  for (const std::string& key : label_keys()) keys.push_back(key);
  keys.insert(keys.end(), {"step_seconds", "window_seconds", "stretch_rows", "folder_rate", "extractor",
                           "batch_size", "micro_batch"});
  return keys;
}

// The ranks share the videos out, and each reads its own copy.
void require_same_data(const ScoredSubset& subset, const DataPlaces& places,
                       const std::vector<Array>& features) {
  if (ranks::place().count == 1) return;
  const Subsets subsets{.annotations = {}, .test = subset.videos};
  require_same_on_all_ranks(Json{{"data", fingerprint_of(subsets, places, features)}});
}

Status eval_hat(const Arguments& arguments, const RunFolder& run) {
  if (arguments.sweep || arguments.rollout || arguments.dense || arguments.save_logits) {
    throw InputError(
        "--sweep, --rollout, --dense and --save-logits are for S-GEAR, and this is a run of HAT");
  }
  hat::RunConfig config = hat::RunConfig::read(run);
  config.settings.assign(arguments.assignments);
  allow_only(arguments, eval_keys({"postprocess", "score_threshold", "nms_iou", "osn_threshold", "tious"}));
  config.data.move(places_in(arguments));

  const ScoredSubset subset = hat::subset_to_score(run, config, arguments.subset);
  const hat::Dataset data = hat::open_subset(config, subset, arguments.device);
  require_same_data(subset, config.data, data.features);
  const hat::Detector detector = hat::load_detector(run, config, arguments.device);
  if (config.settings.extractor == "none") {
    require_trained_units(detector.standardizer, data.features, data.videos);
  }
  const hat::Evaluation evaluation(detector, data, subset.name);
  Json object = evaluation.to_json();
  object.update(subset.to_json());
  object["finished"] = run.finished();
  if (!arguments.out.empty() && ranks::leads()) write_results(arguments.out, evaluation.results);
  print(arguments, object, evaluation.table() + subset.note());
  return kSuccess;
}

// The paper's eight times. A roll-out reaches only whole steps past the run's own.
std::vector<double> sweep_times(const sgear::RunSettings& settings, bool rollout) {
  std::vector<double> times;
  for (int i = 7; i >= 0; --i) {
    times.push_back(rollout ? settings.tau_a + i / settings.frame_rate : 0.25 * (i + 1));
  }
  return times;
}

Status eval_sgear(const Arguments& arguments, const RunFolder& run) {
  sgear::RunConfig config = sgear::RunConfig::read(run);
  const double trained_for = config.settings.tau_a;
  config.settings.assign(arguments.assignments);
  allow_only(arguments, eval_keys({"tau_a", "crops", "cache_mb"}));
  config.settings.validate();
  const double tau_a = std::exchange(config.settings.tau_a, trained_for);
  config.move_data(places_in(arguments));

  const ScoredSubset scored = sgear::subset_to_score(run, config, arguments.subset);
  const Annotations& annotations = scored.annotations;
  const std::vector<Video>& videos = scored.videos;
  const std::string& subset = scored.name;
  const bool keeps_logits = arguments.save_logits || !arguments.out.empty();
  if (!keeps_logits) require_segments(videos, annotations.path);
  if (arguments.save_logits && !run.finished()) {
    throw InputError("--save-logits needs a finished run. ", run.how_to_finish());
  }
  sgear::TrainedModel model = sgear::TrainedModel::load(run, config, arguments.device);
  const sgear::OpenSubset data(model, annotations, subset, arguments.device);
  require_same_data(scored, config.data, data.media.features);

  const SampleLogits logits = data.predictor.logits(tau_a, arguments.rollout);
  const Path file = arguments.save_logits ? run.logits(videos[0].subset) : Path(arguments.out);
  if (keeps_logits && ranks::leads()) logits.write(file);
  if (!has_labels(videos)) {
    print(arguments,
          {{"subset", subset},
           {"tau_a", tau_a},
           {"num_samples", logits.samples.size()},
           {"logits", file.string()}},
          text("Wrote the logits of ", counted(std::ssize(logits.samples), "sample"), " to ", file.string(),
               ". They have no labels to be scored by.\n"));
    return kSuccess;
  }
  const auto metrics_of = [&](const SampleLogits& some) {
    return score_anticipation(fuse_scores({{some, 1}}, config.classes), annotations, subset, some.tau_a);
  };
  Json object = metrics_of(logits);
  object.update(scored.to_json());
  object.update({{"horizon", arguments.rollout ? "rollout" : "shift"},
                 {"finished", run.finished()},
                 {"keep_epoch", config.settings.keep_epoch},
                 {"skipped_stages", config.skipped}});
  for (const double time :
       arguments.sweep ? sweep_times(config.settings, arguments.rollout) : std::vector<double>()) {
    Json& row = object["sweep"].emplace_back(metrics_of(data.predictor.logits(time, arguments.rollout)));
    row["tau_a"] = rounded_seconds(time);
  }
  if (arguments.dense) object["dense"] = data.predictor.dense();
  print(arguments, object, anticipation_table(object) + scored.note());
  return kSuccess;
}

}  // namespace

Status eval(const Arguments& arguments) {
  const RunFolder run(arguments.subject);
  require_free_output(arguments);
  if (ranks::joined()) {
    require_same_on_all_ranks(without_places(run.read_config()));
    require_same_on_all_ranks(Json{{"the digest of the weights", digests_of({run.weights().path})}});
  }
  return run.model_name() == "hat" ? eval_hat(arguments, run) : eval_sgear(arguments, run);
}

}  // namespace fg::cli
