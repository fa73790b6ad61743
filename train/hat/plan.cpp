#include "train/hat/plan.h"

#include "data/faults.h"
#include "data/json.h"
#include "train/hat/defaults.h"
#include "train/hat/recipes.h"

namespace fg::hat {
namespace {

// The data decide these settings. A recipe yields to them, and a value that the user gave must agree.
void take_from_data(RunSettings& settings, const std::string& key, const Json& found, bool agrees,
                    const Path& file) {
  const Source source = settings.source(key);
  const std::string conflict =
      text(key, " is ", dump(settings.to_json()[key]), ", but ", file.string(), " implies ", dump(found));
  if (source == Source::given && !agrees) {
    throw InputError(conflict, ". Correct the setting or leave it out.");
  }
  if (source > Source::data && !agrees) warn(text("in the recipe ", conflict, ", which is used"));
  if (source <= Source::data || !agrees) settings.set(key, found, Source::data);
}

// Both subsets at once, so that one pass finds every fault.
void open_data(const Annotations& annotations, Plan& plan) {
  const RunSettings& settings = plan.config.settings;
  std::vector<Video> videos = annotations.subset(settings.train_subset), test;
  const auto num_train = std::ssize(videos);
  try {
    if (settings.has_test_subset()) test = annotations.subset(settings.test_subset);
    if (settings.has_test_subset()) require_segments(test, annotations.path);
  } catch (const InputError& error) {
    throw InputError(error.what(),
                     ". Choose the subset to score with --set test_subset=NAME, or test_subset=none.");
  }
  if (!test.empty() && test[0].name == videos[0].name) warn("the test subset is the training subset");
  videos.insert(videos.end(), test.begin(), test.end());
  const int64_t width = settings.source("feat_dim") > Source::data ? settings.config.feat_dim : 0;
  const std::vector<Array> features = open_features(plan.config.features, videos, width);
  plan.train = {{videos.begin(), videos.begin() + num_train},
                {features.begin(), features.begin() + num_train}};
  plan.test = {test, {features.begin() + num_train, features.end()}};
}

void settle_step(Plan& plan) {
  RunSettings& settings = plan.config.settings;
  const auto implied = plan.train.implied_step();
  if (!implied && settings.step_seconds == 0) {
    throw InputError(plan.config.annotations.string(),
                     " gives no durations. Add \"duration\" to each video, or say how long ",
                     "a row of features lasts with --set step_seconds=SECONDS.");
  }
  if (settings.step_seconds == 0) settings.set("step_seconds", *implied, Source::data);
  if (const auto other = plan.train.contradicting_step(settings.step_seconds)) {
    take_from_data(settings, "step_seconds", *other, /*agrees=*/false, plan.config.features);
  }
  plan.train.complete_durations(settings.step_seconds);
  plan.test.complete_durations(settings.step_seconds);
}

Plan plan_for(const RunConfig& config) {
  Plan plan{config, {}, {}, {}};
  RunSettings& settings = plan.config.settings;
  const Annotations annotations = read_annotations(config.annotations);
  plan.config.classes = annotations.classes();
  if (!config.classes.empty() && config.classes != plan.config.classes) {
    throw InputError(config.annotations.string(), " has the classes ", excerpt(plan.config.classes),
                     ", but the run has ", excerpt(config.classes));
  }
  open_data(annotations, plan);
  settle_step(plan);
  plan.actions = training_actions(plan.train, plan.config.classes, config.annotations);
  plan.config.train_steps = plan.train.steps();

  const int64_t classes = std::ssize(plan.config.classes), width = plan.train.features[0].cols();
  take_from_data(settings, "num_classes", classes, classes == settings.config.num_classes,
                 config.annotations);
  take_from_data(settings, "feat_dim", width, width == settings.config.feat_dim, config.features);
  return plan;
}

}  // namespace

Plan plan_new_run(const TrainingRequest& request) {
  RunConfig config = request.init.empty() ? RunConfig() : RunConfig::read(RunFolder(request.init));
  if (!request.recipe.empty()) config.settings = load_recipe(request.recipe);
  config.settings.assign(request.assignments);
  config.annotations = request.annotations;
  config.features = request.features;
  config.init = request.init;

  Plan plan = plan_for(config);
  if (request.recipe.empty() && request.init.empty()) {
    derive_settings(plan.actions, plan.train.steps(), plan.config.settings);
  }
  plan.config.settings.validate();
  warn_of_poor_anchors(plan.actions, plan.config.settings.config);
  return plan;
}

Plan plan_resumed_run(const TrainingRequest& request) {
  RunConfig config = RunConfig::read(RunFolder(request.run));
  for (const std::string& assignment : request.assignments) {
    if (key_of(assignment) == "micro_batch") continue;
    throw InputError("a resumed run keeps its settings, micro_batch aside. To change ",
                     in_quotes(key_of(assignment)), ", start a new run with --init ", request.run.string());
  }
  config.settings.assign(request.assignments);
  if (!request.annotations.empty()) config.annotations = request.annotations;
  if (!request.features.empty()) config.features = request.features;

  Plan plan = plan_for(config);
  if (plan.config.train_steps != config.train_steps) {
    throw InputError("the training data have changed: they had ", config.train_steps, " rows and now have ",
                     plan.config.train_steps, ". Restore them, or start a new run with --init ",
                     request.run.string());
  }
  return plan;
}

}  // namespace fg::hat
