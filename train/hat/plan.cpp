#include "train/hat/plan.h"

#include "data/faults.h"
#include "data/json.h"
#include "train/hat/defaults.h"
#include "train/recipes.h"

namespace fg::hat {
namespace {

// Both subsets at once, so that one pass finds every fault.
void open_data(const Annotations& annotations, Plan& plan) {
  RunSettings& settings = plan.config.settings;
  std::vector<Video> videos = annotations.subset(settings.train_subset);
  const std::vector<Video> test = test_videos(annotations, settings.test_subset);
  const auto num_train = std::ssize(videos);
  if (!test.empty() && test[0].name == videos[0].name) warn("the test subset is the training subset");
  videos.insert(videos.end(), test.begin(), test.end());
  const int64_t width = settings.source("feat_dim") > Source::data ? settings.config.feat_dim : 0;
  const std::vector<Array> features = open_features(plan.config.features, videos, width);
  settle_step({videos, features}, settings, plan.config.features);
  plan.train = {{videos.begin(), videos.begin() + num_train},
                {features.begin(), features.begin() + num_train}};
  plan.test = {{videos.begin() + num_train, videos.end()}, {features.begin() + num_train, features.end()}};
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
  plan.actions = training_actions(plan.train, plan.config.classes, config.annotations);
  plan.config.train_steps = plan.train.steps();

  settings.take_from("num_classes", plan.config.classes.size(), config.annotations);
  settings.take_from("feat_dim", plan.train.features[0].cols(), config.features);
  return plan;
}

}  // namespace

Plan plan_new_run(const TrainingRequest& request) {
  RunConfig config = request.init.empty() ? RunConfig() : RunConfig::read(RunFolder(request.init));
  if (!request.recipe.empty()) apply_recipe(request.recipe, "hat", config.settings = {});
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
