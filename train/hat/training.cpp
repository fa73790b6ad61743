#include "train/run/training.h"

#include <numeric>

#include <cmath>
#include "engine/host_device.h"
#include "train/hat/hat.h"
#include "train/hat/training.h"
#include "train/tasks/detection_metrics.h"
#include "train/tasks/statistics.h"

namespace fg::hat {
namespace {

double sum_of_batch_losses(Learner& learner, const Samples& samples, int64_t batch_size) {
  const NoGrad no_grad;
  double total = 0;
  for (int64_t first = 0; first < samples.count; first += batch_size) {
    std::vector<int64_t> indices(std::min(batch_size, samples.count - first));
    std::iota(indices.begin(), indices.end(), first);
    const Batch batch = samples.batch(indices);
    total += learner.forward(batch)[0].item() / learner.terms(batch)[0].count;
  }
  return total;
}

Schedule cosine_over(const Samples& samples, const LoopOptions& loop, double warmup_share) {
  const auto epochs = static_cast<double>(loop.epochs);
  return warmup_cosine(warmup_share * epochs, epochs, ceil_div(samples.count, loop.batch_size));
}

Schedule schedule_of(const RunSettings& settings, const Samples& samples) {
  if (settings.schedule == "cosine") return cosine_over(samples, settings.loop, /*warmup_share=*/0.05);
  return step_decay(static_cast<double>(settings.lr_step));
}

}  // namespace

Standardizer unfolded_part(const Standardizer& standardizer) {
  if (!standardizer.low.defined()) return {};
  std::vector<double> means = standardizer.mean.values();
  const std::vector<double> deviations = standardizer.deviation.values();
  for (size_t j = 0; j < means.size(); ++j) {
    if (std::abs(means[j]) <= kFarFromZero * deviations[j]) means[j] = 0;
  }
  const Shape shape = standardizer.mean.shape();
  return {from_values(shape, means), ones(shape), standardizer.low, standardizer.high};
}

// from(x) = scale * to(x) + shift
Network refolded(Network network, const Standardizer& from, const Standardizer& to) {
  if (!from.defined() && !to.defined()) return network;
  const NoGrad no_grad;
  const Standardizer identity{zeros({network.config.feat_dim}), ones({network.config.feat_dim})};
  const Standardizer &before = from.defined() ? from : identity, &after = to.defined() ? to : identity;
  const Tensor scale = (after.deviation / before.deviation).to(network.options());
  const Tensor shift = ((after.mean - before.mean) / before.deviation).to(network.options());

  int64_t first = 0;
  for (Linear* half : {&network.reduce_rgb, &network.reduce_flow}) {
    const int64_t width = half->weight.size(1);
    half->bias = parameter(linear(slice(shift, 0, first, width), half->weight, half->bias));
    half->weight = parameter(half->weight * slice(scale, 0, first, width));
    first += width;
  }
  return network;
}

void Hat::initialize(const Plan& plan) {
  if (actions_.empty()) actions_ = training_actions(plan.train, names_of(classes), data.annotations);
  const RandomScope scope(settings_.loop.seed);
  build();
  new_suppression_.emplace(settings_.config).to(plan.request.device);
  network().to(plan.request.device);

  const bool has_init = !plan.has_checkpoint() && !init.empty();
  if (has_init) load_initial_weights();
  if (has_init || plan.has_checkpoint()) {
    standardizer = load_standardizer(has_init ? RunFolder(init) : plan.run, settings_.config.feat_dim);
  }
  unfolded_network_ = network();
  whole_standardizer_ = standardizer;
  if (settings_.standardize) {
    const bool resumes_format_1 = plan.has_checkpoint() && !standardizer.defined();
    whole_standardizer_ = resumes_format_1 ? fit_plain_standardizer(plan.train.features)
                                           : fit_standardizer(plan.train.features, plan.train.videos);
    if (has_init) unfolded_network_ = refolded(network(), standardizer, whole_standardizer_);
    standardizer = unfolded_part(whole_standardizer_);
  }
}

bool Hat::fit(Loop& loop, const Plan& plan) {
  if (!fit_network(loop, plan)) return false;
  if (!settings_.online()) return true;
  if (settings_.voting) return fit_step_classifier(loop, plan);
  if (!fit_suppression(loop, plan)) return false;
  suppression = new_suppression_;
  if (settings_.choose_osn_threshold) choose_thresholds(tuning_subset(plan));
  if (ranks::leads() && !plan.is_rehearsal) {
    write_safetensors(plan.run.suppression(), new_suppression_->state());
  }
  return true;
}

bool Hat::fit_network(Loop& loop, const Plan& plan) {
  NetworkLearner learner(settings_, *unfolded_network_, whole_standardizer_);
  const auto fold = [&] { network_ = refolded(learner.network(), whole_standardizer_, standardizer); };
  const Samples samples = training_samples(settings_, plan.train, actions_);
  RunSettings unvaried = settings_;
  unvaried.time_stretch = 1;
  unvaried.feature_mix = 0;
  const auto samples_of = [&](const Dataset& held_out) {
    Oddities ignored;
    return training_samples(unvaried, held_out, actions_in(held_out, names_of(classes), ignored));
  };
  Phase phase = network_phase(*this, plan, learner, samples, schedule_of(settings_, samples), samples_of);
  if (phase.rating) {
    phase.rating = [&, rate = phase.rating] {
      fold();
      return rate();
    };
  }
  const bool finished = loop.fit(phase);
  fold();
  return finished;
}

bool Hat::fit_suppression(Loop& loop, const Plan& plan) {
  const auto samples_of = [&](const Dataset& subset) {
    std::vector<SuppressionTables> tables;
    predict(subset, [&](size_t, const Predictions& predictions) {
      tables.push_back(make_suppression_tables(settings_.config, predictions));
    });
    return suppression_samples(settings_.config, tables);
  };
  SuppressionLearner learner(settings_, *new_suppression_);
  const Samples samples = samples_of(plan.train);
  Phase phase{"suppression", learner, samples, schedule_of(settings_, samples), {}};
  phase.keeps_best = settings_.keep_epoch != "last";
  if (phase.keeps_best) {
    phase.rating = [&, held_out = samples_of(rated_subset(plan, settings_))] {
      return -sum_of_batch_losses(learner, held_out, settings_.loop.batch_size);
    };
  }
  return loop.fit(phase);
}

bool Hat::fit_step_classifier(Loop& loop, const Plan& plan) {
  StepClassifier classifier(settings_.config);
  classifier.layer.to(plan.request.device);
  classifier.standardizer = fit_standardizer(plan.train.features, plan.train.videos);
  const double decay = detection_decay(share_of_a_class(plan.train.videos, settings_.config.num_classes));
  LinearLearner learner(classifier.layer, linear_lr(settings_.config.feat_dim), decay);
  const Samples samples = linear_samples(*this, plan.train, classifier.standardizer, settings_.pace_seconds);
  if (!loop.fit(
          {"suppression", learner, samples, cosine_over(samples, settings_.loop, /*warmup_share=*/0), {}})) {
    return false;
  }
  step_classifier = classifier;
  if (ranks::leads() && !plan.is_rehearsal) write_safetensors(plan.run.suppression(), classifier.state());
  return true;
}

// A low osn_threshold reports an action early, before its end is clear, and a high one may miss it. The one
// with the best mAP is kept.
void Hat::choose_thresholds(const Dataset& known) {
  std::map<double, Results> by_threshold;
  predict(known, [&](size_t i, const Predictions& predictions) {
    const Video& video = known.videos[i];
    for (const double threshold : {0.1, 0.2, 0.3, 0.4}) {
      settings_.config.osn_threshold = threshold;
      by_threshold[threshold].emplace_back(video.name, detect(predictions, known.features[i], video.clock));
    }
  });
  std::optional<DetectionScores> best;
  double best_threshold = 0;
  for (const auto& [threshold, results] : by_threshold) {
    const DetectionScores scores =
        score_detections(known.videos, results, settings_.tious, /*with_intervals=*/false);
    if (best && scores.average_map() <= best->average_map()) continue;
    best = scores;
    best_threshold = threshold;
  }
  settings_.config.osn_threshold = best_threshold;
}

}  // namespace fg::hat
