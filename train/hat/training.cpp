#include "train/hat/training.h"

#include <iostream>
#include <numeric>

#include "data/faults.h"
#include "data/json.h"
#include "data/stores/units.h"
#include "engine/random.h"
#include "engine/ranks.h"
#include "train/hat/folding.h"
#include "train/hat/learners.h"
#include "train/hat/plan.h"
#include "train/run/progress.h"
#include "train/run/weights.h"

namespace fg::hat {
namespace {

// A low osn_threshold reports an action early, before its end is clear, and a high one may miss it. The one
// with the best mAP on `known` is kept, and then the score with the best F1.
// `known` is never the test subset.
void choose_thresholds(const Dataset& known, RunSettings& settings, Detector& detector) {
  const bool chooses_gate = settings.choose_osn_threshold && detector.suppression;
  if (!chooses_gate && settings.report_threshold > 0) return;
  std::map<double, Results> by_gate;
  detector.predict(known, [&](size_t video, const Predictions& predictions) {
    for (const double gate :
         chooses_gate ? std::vector{0.1, 0.2, 0.3, 0.4} : std::vector{settings.config.osn_threshold}) {
      detector.settings.config.osn_threshold = gate;
      by_gate[gate].emplace_back(known.videos[video].name,
                                 detector.detect(predictions, known.videos[video].clock));
    }
  });
  std::optional<DetectionScores> best;
  for (const auto& [gate, results] : by_gate) {
    const DetectionScores scores =
        score_detections(known.videos, results, settings.tious, /*with_intervals=*/false);
    if (best && scores.average_map() <= best->average_map()) continue;
    best = scores;
    settings.config.osn_threshold = gate;
  }
  if (settings.report_threshold == 0) settings.report_threshold = best.value().best_threshold();
  detector.settings = settings;
}

class Training {
 public:
  // Builds the models, which is the last thing that can fail on bad input.
  Training(Plan plan, Device device, const RunFolder& run, bool from_start)
      : plan_(std::move(plan)), settings_(plan_.config.settings) {
    const Options options{.device = device};
    const RandomScope scope(settings_.loop.seed);
    Network network(settings_.config);
    suppression_.emplace(settings_.config).to(options);
    network.to(options);
    if (!from_start) unfolded_ = unfolded_part_of(run, settings_.config.feat_dim);
    const bool has_init = from_start && !plan_.config.init.empty();
    if (has_init) {
      const RunFolder earlier(plan_.config.init);
      load_state(earlier.weights(), "", network.state());
      unfolded_ = unfolded_part_of(earlier, settings_.config.feat_dim);
    }
    standardizer_ = unfolded_;
    if (settings_.standardize) {
      const bool resumes_an_old_run = !from_start && !unfolded_.defined();
      standardizer_ = resumes_an_old_run ? fit_plain_standardizer(plan_.train.features)
                                         : fit_standardizer(plan_.train.features, plan_.train.videos);
      if (has_init) network = refolded(network, unfolded_, standardizer_);
      unfolded_ = unfolded_part(standardizer_);
    }
    if (from_start && settings_.extractor == "none") {
      require_trained_units(standardizer_, plan_.val.features, plan_.val.videos);
      require_trained_units(standardizer_, plan_.test.features, plan_.test.videos);
    }
    learner_.emplace(settings_, network, standardizer_);
  }

  void describe() {
    std::cerr << plan_.summary << "HAT with " << with_commas(learner_->model().num_parameters())
              << " parameters, on " << learner_->model().options().device << '\n';
  }

  TrainingOutcome run(const RunFolder& run, int64_t max_steps) {
    warn_of_little_disk(run.path(), learner_->model().num_parameters());
    if (unfolded_.defined() && ranks::leads()) write_safetensors(run.inputs(), unfolded_.tensors());
    Loop loop(run, settings_.loop, max_steps);
    bool finished = fit_network(loop);
    const int64_t kept_epoch = loop.kept_epoch();
    Detector detector = offline_detector();
    if (finished && settings_.online()) {
      finished = fit_suppression(loop, detector);
      detector.suppression = suppression_;
    }

    TrainingOutcome outcome{finished, loop.steps(), kept_epoch};
    if (finished) {
      choose_thresholds(plan_.val.videos.empty() ? plan_.train : plan_.val, plan_.config.settings, detector);
    }
    if (finished && ranks::leads()) {
      if (detector.suppression) write_safetensors(run.suppression(), detector.suppression->state());
      run.write_config(plan_.config.to_json());
    }
    if (finished && !plan_.test.videos.empty()) {
      const Evaluation test(detector, plan_.test, settings_.test_subset);
      if (ranks::leads()) write_results(run.predictions(), test.results);
      outcome.scores = test.to_json();
      outcome.table = test.table();
    }
    conclude(run, detector.network.state(), outcome);
    return outcome;
  }

 private:
  Detector offline_detector() const {
    return {settings_,
            plan_.config.classes,
            refolded(learner_->network(), standardizer_, unfolded_),
            {},
            unfolded_};
  }
  const Dataset& watched() const {
    return plan_.val.videos.empty() || settings_.keep_epoch == "best_test" ? plan_.test : plan_.val;
  }
  Schedule schedule() const { return step_decay(static_cast<double>(settings_.lr_step)); }

  bool fit_network(Loop& loop) {
    Phase phase{
        "network", *learner_, training_samples(settings_.config, plan_.train, plan_.actions), schedule(), {}};
    phase.keeps_best = settings_.keep_epoch != "last";
    if (!watched().videos.empty()) {
      phase.rating = [&] { return Evaluation(offline_detector(), watched(), "").scores.average_map(); };
    }
    return loop.fit(phase);
  }

  bool fit_suppression(Loop& loop, const Detector& detector) {
    const auto samples_of = [&](const Dataset& data) {
      std::vector<SuppressionTables> tables;
      detector.predict(data, [&](size_t, const Predictions& predictions) {
        tables.push_back(make_suppression_tables(settings_.config, predictions));
      });
      return suppression_samples(settings_.config, tables);
    };
    SuppressionLearner learner(settings_, *suppression_);
    Phase phase{"suppression", learner, samples_of(plan_.train), schedule(), {}};
    phase.keeps_best = settings_.keep_epoch != "last";
    if (phase.keeps_best) {
      phase.rating = [&, held_out = samples_of(watched())] {
        return -sum_of_batch_losses(learner, held_out);
      };
    }
    return loop.fit(phase);
  }

  double sum_of_batch_losses(Learner& learner, const Samples& samples) const {
    const NoGrad no_grad;
    double total = 0;
    for (int64_t first = 0; first < samples.count; first += settings_.loop.batch_size) {
      std::vector<int64_t> indices(std::min(settings_.loop.batch_size, samples.count - first));
      std::iota(indices.begin(), indices.end(), first);
      const Batch batch = samples.batch(indices);
      total += learner.forward(batch)[0].item() / learner.terms(batch)[0].count;
    }
    return total;
  }

  Plan plan_;
  const RunSettings& settings_;
  Standardizer standardizer_;  // what the learner reads features through
  Standardizer unfolded_;      // what the stored network does
  std::optional<NetworkLearner> learner_;
  std::optional<SuppressionNetwork> suppression_;
};

}  // namespace

TrainingOutcome train(const TrainingRequest& request) {
  if (!request.prototypes.empty()) throw InputError("--prototypes is for S-GEAR");
  RunFolder run = folder_for(request);
  const Plan plan = request.resume ? plan_resumed_run(request) : plan_new_run(request);
  Training training(plan, request.device, run,
                    /*from_start=*/!request.resume || !std::filesystem::exists(run.checkpoint()));
  begin_run(run, request, plan.config.to_json());
  training.describe();
  if (!request.resume) std::cerr << plan.config.settings.listing();
  return training.run(run, request.max_steps);
}

}  // namespace fg::hat
