#include "train/cli/command_line.h"
#include "train/tasks/panel.h"
#include "train/tasks/trained_model.h"

namespace fg::cli {
namespace {

struct EvalOptions {
  Path run, out;
  DataPlaces moved;
  std::string subset;
  bool sweep = false, rollout = false, dense = false, save_logits = false;
  double tau_a = 0;  // to score at, which may differ from that of training
};

std::vector<std::string> eval_keys(const TrainingSettings& settings) {
  std::vector<std::string> keys = label_keys();
  keys.insert(keys.end(),
              {"step_seconds", "window_seconds", "stretch_rows", "folder_rate", "extractor", "crop",
               "crop_axis", "batch_size", "micro_batch", settings.detects() ? "tious" : "tau_a"});
  if (settings.detects()) keys.emplace_back("report_threshold");
  return keys;
}

// The ranks share the videos out, and each reads its own copy.
void require_same_inputs(const RunFolder& run, const Model& model, const ScoredSubset& subset,
                         const Dataset& data) {
  if (ranks::place().count == 1) return;
  const Subsets subsets{.annotations = {}, .test = subset.videos};
  require_same_on_all_ranks({{"the digest of the weights", digests_of({run.model()})},
                             {"data", fingerprint_of(subsets, model.data, data.features)}});
}

Printout eval_detection(Model& model, const Dataset& data, const ScoredSubset& subset,
                        const EvalOptions& options) {
  const Evaluation evaluation = evaluate(model, data, subset.annotations, subset.name);
  if (!options.out.empty() && ranks::leads()) evaluation.write(options.out);
  return evaluation.scores;
}

Printout eval_anticipation(Model& model, const Dataset& data, const ScoredSubset& subset,
                           const EvalOptions& options) {
  const auto logits_at = [&](double tau_a) {
    return options.rollout ? model.roll_out(data, tau_a) : model.anticipate(data, tau_a);
  };
  const SampleLogits logits = logits_at(options.tau_a);
  const Path file = options.save_logits ? RunFolder(options.run).logits(data.videos[0].subset) : options.out;
  const auto keep_logits = [&] {
    if (!file.empty() && ranks::leads()) logits.write(file);
  };
  if (!has_labels(data.videos)) {
    keep_logits();
    return {{{"subset", subset.name},
             {"tau_a", options.tau_a},
             {"num_samples", logits.samples.size()},
             {"logits", file.string()}},
            text("Wrote the logits of ", counted(std::ssize(logits.samples), "sample"), " to ", file,
                 ". They have no labels to be scored by.\n")};
  }
  Json object = score_logits(model, logits, subset.annotations, subset.name);
  object["horizon"] = options.rollout ? "rollout" : "shift";

  // The benchmarks' eight times. A roll-out reaches only whole steps past the run's own.
  for (int i = 7; i >= 0 && options.sweep; --i) {
    const double tau_a =
        options.rollout ? model.settings().tau_a + i * model.roll_out_step() : 0.25 * (i + 1);
    Json row = score_logits(model, logits_at(tau_a), subset.annotations, subset.name);
    row["tau_a"] = rounded_seconds(tau_a);
    object["sweep"].push_back(row);
  }
  if (options.dense) object["dense"] = model.dense_scores(data);
  keep_logits();  // last, so that a refusal leaves the files as they were
  return {object, anticipation_table(object)};
}

}  // namespace

Status eval(CommandLine& line) {
  EvalOptions options;
  line.run_option(options.run);
  line.data_options(options.moved);
  line.option("--subset", options.subset, "NAME", "The subset to score [the run's test_subset]");
  line.backbone_option();
  line.set_option("Change a setting that needs no training, such as postprocess=nms or tau_a=2");
  line.out_option(options.out, "Write the detections, or the logits of anticipation, to this file");
  line.flag("--sweep", options.sweep, "Anticipation: also score eight values of tau_a");
  line.flag("--rollout", options.rollout, "Anticipation: reach a larger tau_a by rolling the model out");
  line.flag("--dense", options.dense, "Anticipation: also score every coming frame, as on 50Salads");
  line.flag("--save-logits", options.save_logits, "Anticipation: keep the logits in the run, for fuse");
  line.exclude("--save-logits", {"--out"});
  line.parse();

  const RunFolder run(options.run);
  require_same_on_all_ranks({{"--subset", options.subset},
                             {"--sweep", options.sweep},
                             {"--rollout", options.rollout},
                             {"--dense", options.dense},
                             {"--set", line.assignments}});
  require_same_on_all_ranks(without_places(run.read_config()));
  const std::unique_ptr<Model> model = read_model(run);
  TrainingSettings& settings = model->settings();
  if (settings.detects() && (options.sweep || options.rollout || options.dense || options.save_logits)) {
    throw InputError(
        "--sweep, --rollout, --dense and --save-logits are for anticipation, and this run detects");
  }
  if (options.save_logits && !run.finished()) {
    throw InputError("--save-logits needs a finished run. ", run.how_to_finish());
  }
  if (has_extension(options.out, settings.detects() ? "csv safetensors" : "csv json npy npz")) {
    throw InputError("--out is ", in_quotes(options.out), ", but eval writes ",
                     settings.detects() ? ".json" : ".safetensors",
                     " for this run. `predict` also writes .csv.");
  }
  const double trained_tau_a = settings.tau_a;
  change_settings(*model, line.assignments, eval_keys(settings));
  options.tau_a = std::exchange(settings.tau_a, trained_tau_a);
  model->move_data(options.moved);

  const ScoredSubset subset = subset_to_score(run, *model, options.subset);
  const bool keeps_logits = !settings.detects() && (options.save_logits || !options.out.empty());
  if (!keeps_logits) require_segments(subset.videos, subset.annotations.path);
  const Dataset data = load_and_open(run, *model, subset, line.device);
  require_same_inputs(run, *model, subset, data);

  Panel folds(*model, answering_runs(run, *model, subset), subset, line.device, line.assignments);
  Model& scored = subset.needs_folds ? folds : *model;
  Printout result = (settings.detects() ? eval_detection : eval_anticipation)(scored, data, subset, options);
  result.add({subset.to_json(), subset.note()});
  result.object["finished"] = run.finished();
  line.print(result);
  return kSuccess;
}

}  // namespace fg::cli
