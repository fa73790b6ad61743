#include "train/hat/plan.h"

#include "train/hat/defaults.h"
#include "train/inputs/fingerprint.h"
#include "train/inputs/rows.h"
#include "train/run/recipes.h"

namespace fg::hat {
namespace {

Plan plan_for(const RunConfig& config, const TrainingRequest& request) {
  Plan plan{config};
  RunSettings& settings = plan.config.settings;
  Faults faults;
  const Subsets subsets = open_subsets(plan.config.data, settings, earlier_runs(request), faults);
  faults.attempt([&] { require_whole_videos(subsets.annotations); });
  plan.summary = describe(subsets);
  plan.config.classes = subsets.annotations.classes();
  if (!config.classes.empty() && config.classes != plan.config.classes) {
    faults.add(config.data.annotations.string(), " has the classes ", excerpt(plan.config.classes),
               ", but the run has ", excerpt(config.classes));
  }
  Dataset all{subsets.all(), {}};
  faults.attempt([&] {
    const int64_t width = settings.source("feat_dim") > Source::data ? settings.config.feat_dim : 0;
    all.features =
        open_rows({config.data, request.device, width, /*trained=*/false, subsets.annotations.counts_frames},
                  all.videos, settings);
  });
  faults.throw_if_any();
  keep_fingerprint(fingerprint_of(subsets, config.data, all.features), plan.config.data, request.run);

  plan.train = all.part(0, subsets.train.size());
  plan.val = all.part(subsets.train.size(), subsets.val.size());
  plan.test = all.part(all.videos.size() - subsets.test.size(), subsets.test.size());
  plan.actions = training_actions(plan.train, plan.config.classes, config.data.annotations);
  plan.config.train_steps = std::ssize(plan.train.labelled_steps());
  settings.take_from("num_classes", plan.config.classes.size(), config.data.annotations);
  settings.take_from("feat_dim", plan.train.features[0].cols(), config.data.media());
  return plan;
}

}  // namespace

Plan plan_new_run(const TrainingRequest& request) {
  RunConfig config = request.init.empty() ? RunConfig() : RunConfig::read(RunFolder(request.init));
  if (!request.recipe.empty()) apply_recipe(request.recipe, "hat", config.settings = {});
  config.settings.set("report_threshold", 0, Source::preset);
  if (request.recipe.empty()) config.settings.set("stretch_rows", false, Source::preset);
  config.settings.assign(request.assignments);
  config.data = request.data;
  config.init = request.init;

  Plan plan = plan_for(config, request);
  if (request.recipe.empty() && request.init.empty()) {
    derive_settings(plan.actions, plan.config.train_steps, plan.config.settings);
  }
  if (plan.config.settings.was_asked("osn_threshold")) {
    plan.config.settings.set("choose_osn_threshold", false, Source::data);
  }
  plan.config.settings.validate();
  plan.config.settings.require_applied();
  warn_of_poor_anchors(plan.actions, plan.config.settings.config);
  return plan;
}

Plan plan_resumed_run(const TrainingRequest& request) {
  RunConfig config = RunConfig::read(RunFolder(request.run));
  config.settings.assign(request.assignments);
  config.data.move(request.data);

  Plan plan = plan_for(config, request);
  if (plan.config.train_steps != config.train_steps) {  // all that a run with no fingerprint can tell
    throw InputError("the training data have changed: they had ", config.train_steps, " rows and now have ",
                     plan.config.train_steps, ". Restore them, or start a new run with --init ",
                     request.run.string());
  }
  return plan;
}

}  // namespace fg::hat
