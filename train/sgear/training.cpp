#include "train/sgear/training.h"

#include <iostream>

#include "engine/ranks.h"
#include "train/run/progress.h"
#include "train/sgear/learner.h"
#include "train/sgear/predictor.h"
#include "train/sgear/start.h"
#include "train/tasks/anticipation_metrics.h"

namespace fg::sgear {

TrainingOutcome train(const TrainingRequest& request) {
  RunFolder run = folder_for(request);
  const Plan plan(request);
  const bool from_start = !request.resume || !std::filesystem::exists(run.checkpoint());
  TrainedModel model = from_start ? starting_model(plan, request.device)
                                  : TrainedModel{plan.config, Network(plan.config.settings.config),
                                                 read_inputs(run, plan.config)};
  model.network.to({.device = request.device});
  const RunSettings& settings = model.config.settings;
  const Loader loader(settings, plan.media, model.inputs, model.network);
  loader.preload(plan.clips);
  loader.preload(plan.test_clips);
  NetworkLearner learner(settings, model.network,
                         settings.config.w_sem > 0 ? model.inputs.language : Tensor());

  begin_run(run, request, model.config.to_json());
  if (from_start && ranks::leads()) write_inputs(run, model.inputs);
  std::cerr << describe(plan.subsets) << "S-GEAR with " << with_commas(model.network.num_parameters())
            << " trained parameters, on " << counted(std::ssize(plan.clips), "clip") << ", on "
            << request.device << '\n';
  warn_of_little_disk(run.path(), model.network.num_parameters());
  if (!request.resume) std::cerr << settings.listing();
  const auto epochs = static_cast<double>(settings.loop.epochs);
  if (settings.warmup_epochs >= epochs) {
    warn("warmup_epochs is not below epochs, so the rate never stops rising");
  }

  Loop loop(run, settings.loop, request.max_steps);
  const Schedule schedule = warmup_cosine(settings.warmup_epochs, epochs,
                                          ceil_div(std::ssize(plan.clips), settings.loop.batch_size));
  const auto metrics_of = [&](const SampleLogits& logits, const std::string& subset) {
    return score_anticipation(fuse_scores({{logits, 1}}, plan.config.classes), plan.subsets.annotations,
                              subset, settings.tau_a);
  };
  Phase phase{"network", learner, training_samples(loader, plan.clips),
              schedule,  {},      settings.keep_epoch != "last"};
  const bool watches_test = plan.val.empty() || settings.keep_epoch == "best_test";
  if (const auto watched = watches_test ? plan.test : plan.val; !watched.empty()) {
    phase.rating = [&, watched] {
      const Json metrics = metrics_of(Predictor(model, loader, watched).logits(settings.tau_a),
                                      watches_test ? settings.test_subset : settings.val_subset);
      return metrics.at(settings.rated_by).get<double>();
    };
  }
  const bool finished = loop.fit(phase);
  TrainingOutcome outcome{finished, loop.steps(), loop.kept_epoch()};
  if (finished && request.resume && ranks::leads()) {
    run.write_config(model.config.to_json());  // data may have moved
  }
  if (finished && !plan.test.empty()) {
    const SampleLogits logits = Predictor(model, loader, plan.test).logits(settings.tau_a);
    if (ranks::leads()) logits.write(run.logits(plan.test[0].video.subset));
    outcome.scores = metrics_of(logits, settings.test_subset);
    outcome.scores.update({{"keep_epoch", settings.keep_epoch}, {"skipped_stages", model.config.skipped}});
    outcome.table = anticipation_table(outcome.scores);
  }
  conclude(run, model.network.state(), outcome);
  return outcome;
}

}  // namespace fg::sgear
