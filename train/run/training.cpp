#include "train/run/training.h"

#include <iostream>

#include "data/parse.h"
#include "train/run/record.h"
#include "train/tasks/panel.h"
#include "train/tasks/thresholds.h"
#include "train/tasks/trained_model.h"

namespace fg {
namespace {

// Checks that the request may use its folder, and changes nothing in it. A resumed run is locked.
RunFolder folder_for(const TrainingRequest& request) {
  RunFolder run(request.run);
  if (!request.resume) {
    if (ranks::leads()) run.reserve(request.overwrite);
    return run;
  }
  for (const std::string& assignment : request.assignments) {
    if (is_resumable(assignment)) continue;
    throw InputError("a resumed run keeps its settings, but for ",
                     some_of(kResumableKeys, kResumableKeys.size()), ". To change ",
                     in_quotes(key_of(assignment)), ", start a new run with --init ", request.run.string());
  }
  if (ranks::leads()) run.lock();
  return run;
}

Json digests_of_sources(const Model& model) {
  return digests_of({model.init, model.visual_prototypes, model.language_prototypes});
}

// Every rank has now accepted its input. If they agree on it, a new run is created.
void begin_run(Model& model, Plan& plan) {
  const TrainingRequest& request = plan.request;
  const Json config = request.resume ? model.config() : new_config(model);
  require_same_on_all_ranks(without_places(config));
  if (request.resume && !plan.has_checkpoint()) require_same_start(model, plan.run);
  if (!ranks::leads()) return;
  if (!request.resume) plan.run.create(config, request.overwrite);
  TensorMap inputs = model.inputs();
  if (inputs.empty() || plan.has_checkpoint()) return;
  inputs.merge(Likeness::measure(plan.train.features));
  write_safetensors(plan.run.inputs(), inputs);
}

void announce(Model& model, const Plan& plan) {
  const int64_t parameters = model.network().num_parameters();
  std::cerr << describe(plan.subsets) << model.kind.title << ", for " << model.settings().task << ", with "
            << with_commas(parameters) << " trained parameters, on " << plan.request.device << '\n';
  std::error_code error;
  const auto available = static_cast<double>(fs::space(plan.run.path(), error).available);
  if (!error && available < disk_bytes_for(parameters)) {
    warn("the run may need ", as_bytes(disk_bytes_for(parameters)), " of disk, and ", plan.run.path(),
         " has ", as_bytes(available));
  }
  if (!plan.request.resume && model.data.cross_validation.test_fold == 0) {
    std::cerr << model.settings().listing();
  }
}

Printout test_and_keep_predictions(Model& model, const Plan& plan) {
  Evaluation test = evaluate(model, plan.test, plan.subsets.annotations, model.settings().test_subset);
  const Path file =
      model.settings().detects() ? plan.run.predictions() : plan.run.logits(plan.test.videos[0].subset);
  if (ranks::leads()) test.write(file);
  if (model.settings().trial) test.scores.add({{{"trial", true}}, kTrialNote});
  return test.scores;
}

// Each video is answered by the fold that did not learn from it. Those answers also choose the threshold.
Printout test_on_folds(Model& whole, const Plan& plan) {
  if (!ranks::leads()) return {};
  const ranks::Alone alone;
  const ScoredSubset subset = subset_to_score(plan.run, whole, kHeldOut);
  const Dataset data = whole.open(subset.videos, subset.annotations, Use::trained_model, plan.request.device);
  Panel folds(whole, answering_runs(plan.run, whole, subset), subset, plan.request.device);
  choose_report_threshold(folds, data);
  plan.run.write_config(whole.config());
  Evaluation pooled = evaluate(folds, data, subset.annotations, subset.name);
  pooled.write(whole.settings().detects() ? plan.run.predictions() : plan.run.logits(kHeldOut));
  pooled.scores.add({subset.to_json(), subset.note()});
  if (!whole.settings().detects()) pooled.scores.object["horizon"] = "shift";  // as `eval` has it
  pooled.scores.add(scores_by_fold(whole, plan.run));
  return pooled.scores;
}

// If not, the weights still make sense without their run, since ordinary features are never clipped.
bool shifts_features(const Safetensors& inputs) {
  if (!inputs.arrays.contains("feature_mean")) return false;
  const std::vector<double> means = inputs.tensor("feature_mean").values();
  return std::any_of(means.begin(), means.end(), [](double mean) { return mean != 0; });
}

// Until the network is trained, keep_epoch changes only which weights are put aside. So without those, the
// checkpoint of `best` is that of a run which keeps the last epoch. Resuming `last` makes its other files.
void branch_off_last_epoch(Model& model, const RunFolder& best, const RunFolder& last) {
  if (fs::exists(last.config())) return;
  const Safetensors checkpoint = read_safetensors(best.checkpoint());
  TensorMap tensors = checkpoint.group();
  std::erase_if(tensors, [](const auto& entry) { return entry.first.starts_with("network/kept/"); });
  Json config = read_json(best.config());
  config["settings"]["keep_epoch"] = "last";
  Metadata notes = checkpoint.metadata;
  notes["config"] = dump(config);
  notes["network/kept_epoch"] = text(model.settings().loop.epochs);

  fs::create_directories(last.path());
  write_safetensors(last.checkpoint(), tensors, notes);
  write_file(last.log(), [&](std::ostream& out) { out << map_file(best.log()).view; });
}

}  // namespace

TrainingOutcome train(const std::unique_ptr<Model>& model, const TrainingRequest& request) {
  const RunFolder run = folder_for(request);
  Plan plan = make_plan(*model, request);
  plan.run = run;
  model->initialize(plan);
  if (!plan.has_checkpoint()) {
    require_trained_units(*model, plan.val);
    require_trained_units(*model, plan.test);
  }
  begin_run(*model, plan);
  announce(*model, plan);

  Loop loop(plan.run, model->settings().loop, request.max_steps);
  if (!request.last_epoch_run.empty() && ranks::leads()) {
    loop.after_first_phase = [&] {
      branch_off_last_epoch(*model, plan.run, RunFolder(request.last_epoch_run));
    };
  }
  const int64_t earlier_steps = loop.steps();
  record_command(plan.run, request.device, earlier_steps);
  const bool has_folds = model->data.cross_validation.is_whole();
  const bool finished = model->fit(loop, plan) && (has_folds || settle_thresholds(*model, loop, plan));
  TrainingOutcome outcome{finished, loop.steps(), loop.kept_epoch(), {}, loop.steps() - earlier_steps};
  if (finished && has_folds) {
    train_folds(*model, plan, outcome);
    if (outcome.finished) outcome.test = test_on_folds(*model, plan);
  } else if (finished) {
    if (ranks::leads()) plan.run.write_config(model->config());
    if (!plan.test.videos.empty()) outcome.test = test_and_keep_predictions(*model, plan);
  }
  write_weights(plan.run, model->network().state(), outcome);
  return outcome;
}

// A run that was killed before its first checkpoint reads them once more, and so does each fold.
void require_same_start(const Model& model, const RunFolder& run) {
  const Json config = run.read_config();
  if (!config.contains("started_from") || config["started_from"] == digests_of_sources(model)) return;
  throw InputError("the --init or --prototypes of ", run.path(),
                   " have changed since it began, and it still needs them. Train anew with --overwrite.");
}

Phase network_phase(Model& model, const Plan& plan, Learner& learner, Samples samples, Schedule schedule,
                    const std::function<Samples(const Dataset&)>& samples_of) {
  const TrainingSettings& settings = model.settings();
  Phase phase{"network", learner, std::move(samples), std::move(schedule), {}};
  phase.keeps_best = settings.keep_epoch != "last";
  const Dataset& rated = rated_subset(plan, settings);
  if (!rated.videos.empty()) phase.rating = [&] { return rating_of(model, rated, plan.subsets.annotations); };
  Faults has_no_samples;
  if (samples_of && has_labels(rated.videos)) {
    has_no_samples.attempt([&] { phase.held_out = samples_of(rated); });
  }
  return phase;
}

const Dataset& rated_subset(const Plan& plan, const TrainingSettings& settings) {
  return plan.val.videos.empty() || settings.keep_epoch == "best_test" ? plan.test : plan.val;
}

Json new_config(Model& model) {
  Json config = model.config();
  config["started_from"] = digests_of_sources(model);
  for (const Json settings = config["settings"]; const auto& setting : settings.items()) {
    const Source source = model.settings().source(setting.key());
    config["sources"][setting.key()] = source == Source::preset ? "standard"
                                       : source == Source::data ? "data"
                                                                : "chosen";
  }
  return config;
}

double disk_bytes_for(int64_t parameters) { return 4 * (1 + 2 * 3) * static_cast<double>(parameters); }

void write_weights(const RunFolder& run, const TensorMap& weights, const TrainingOutcome& outcome) {
  if (!ranks::leads()) return;
  Metadata notes = {{"steps", text(outcome.steps)}, {"epoch", text(outcome.kept_epoch)}};
  if (!outcome.finished) notes["unfinished"] = "true";
  if (fs::exists(run.inputs())) {
    notes["has_inputs"] = "true";
    if (shifts_features(read_safetensors(run.inputs()))) notes["reads_shifted_features"] = "true";
  }
  if (!outcome.test.object.is_null()) write_json(run.scores(), outcome.test.object);
  write_safetensors(run.model(), weights, notes);
  run.take_over();
  if (outcome.finished) fs::remove(run.checkpoint());
}

TrainingOutcome outcome_of_finished(const RunFolder& run) {
  const Safetensors weights = run.weights();
  const auto noted = [&](const char* key) {
    return weights.metadata.contains(key)
               ? std::llround(std::clamp(parse_number(weights.note(key)).value_or(0), 0.0, 1e15))
               : 0;
  };
  return {true,
          noted("steps"),
          noted("epoch"),
          {fs::exists(run.scores()) ? read_json(run.scores()) : Json(), "It was finished already.\n"}};
}

}  // namespace fg
