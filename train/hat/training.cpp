#include "train/hat/training.h"

#include <iostream>
#include <numeric>

#include "data/faults.h"
#include "data/json.h"
#include "engine/random.h"
#include "train/hat/learners.h"
#include "train/hat/plan.h"
#include "train/progress.h"
#include "train/weights.h"

namespace fg::hat {
namespace {

class Training {
 public:
  // Builds the models, which is the last thing that can fail on bad input.
  Training(Plan plan, Device device, bool from_start)
      : plan_(std::move(plan)), settings_(plan_.config.settings) {
    const Options options{.device = device};
    const RandomScope scope(settings_.loop.seed);
    Network network(settings_.config);
    suppression_.emplace(settings_.config).to(options);
    network.to(options);
    const Standardizer standardizer = settings_.standardize
                                          ? Standardizer(column_statistics(plan_.train.features), options)
                                          : Standardizer();
    if (from_start && !plan_.config.init.empty()) {
      load_state(read_safetensors(RunFolder(plan_.config.init).model()), "", network.state());
      network = standardizer.reading_standardized(network);
    }
    learner_.emplace(settings_, network, standardizer);
  }

  void describe() {
    const auto size_of = [](const Dataset& data) {
      int64_t segments = 0;
      for (const Video& video : data.videos) segments += std::ssize(video.segments);
      return text(counted(std::ssize(data.videos), "video"), ", ", counted(segments, "segment"), ", ",
                  with_commas(data.steps()), " steps\n");
    };
    std::cerr << "Train: " << size_of(plan_.train)
              << (plan_.test.videos.empty() ? "" : "Test:  " + size_of(plan_.test)) << "HAT with "
              << with_commas(learner_->model().num_parameters()) << " parameters, on "
              << learner_->model().options().device << '\n';
  }

  TrainingOutcome run(const RunFolder& run, int64_t max_steps) {
    Loop loop(run, settings_.loop, max_steps);
    bool finished = fit_network(loop);
    const int64_t kept_epoch = loop.kept_epoch();
    Detector detector = offline_detector();
    if (finished && settings_.online()) {
      finished = fit_suppression(loop, detector);
      detector.suppression = suppression_;
    }

    TrainingOutcome outcome{finished, loop.steps(), kept_epoch};
    if (finished && detector.suppression) write_safetensors(run.suppression(), detector.suppression->state());
    if (finished && !plan_.test.videos.empty()) {
      const Evaluation test(detector, plan_.test, settings_.test_subset);
      write_results(run.predictions(), test.results);
      outcome.scores = test.to_json();
      outcome.table = test.table();
    }
    conclude(run, detector.network.state(), outcome);
    return outcome;
  }

 private:
  Detector offline_detector() const { return {settings_, plan_.config.classes, learner_->network(), {}}; }
  Schedule schedule() const { return step_decay(static_cast<double>(settings_.lr_step)); }

  bool fit_network(Loop& loop) {
    Phase phase{
        "network", *learner_, training_samples(settings_.config, plan_.train, plan_.actions), schedule(), {}};
    if (settings_.keep_epoch == "best_test") {
      phase.rating = [&] {
        return Evaluation(offline_detector(), plan_.test, settings_.test_subset).scores.average_map();
      };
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
    if (settings_.keep_epoch == "best_test") {
      phase.rating = [&, test = samples_of(plan_.test)] { return -sum_of_batch_losses(learner, test); };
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
  std::optional<NetworkLearner> learner_;
  std::optional<SuppressionNetwork> suppression_;
};

}  // namespace

TrainingOutcome train(const TrainingRequest& request) {
  if (!request.videos.empty() || !request.prototypes.empty()) {
    throw InputError("HAT takes --features, and neither --videos nor --prototypes");
  }
  RunFolder run = folder_for(request);
  const Plan plan = request.resume ? plan_resumed_run(request) : plan_new_run(request);
  Training training(plan, request.device,
                    /*from_start=*/!request.resume || !std::filesystem::exists(run.checkpoint()));
  if (!request.resume) run.create(plan.config.to_json(), request.overwrite);
  training.describe();
  if (!request.resume) std::cerr << plan.config.settings.listing();
  return training.run(run, request.max_steps);
}

}  // namespace fg::hat
