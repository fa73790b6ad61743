// Logistic regression on a row of features and running means of the earlier rows. It is the yardstick for the
// other models, and the smallest example of one. docs/linear.md describes it.
#include "engine/host_device.h"
#include "train/linear/regression.h"
#include "train/run/training.h"
#include "train/tasks/statistics.h"

namespace fg {
namespace {

struct LinearSettings : TrainingSettings {
  LinearSettings() : TrainingSettings({kDetection, kAnticipation}) {}

  std::vector<Setting> own_table() override {
    return {
        {"num_classes", &num_classes, 1, kMaxClasses},
        {"feat_dim", &feat_dim, 1, 1 << 20},
        {"pace_seconds", &pace_seconds, 1e-6, kMaxSeconds},
        {"lr", &lr, 0, 1e6},
        {"weight_decay", &weight_decay, 0, 1e6},
    };
  }

  int64_t num_classes = 1, feat_dim = 1;
  double pace_seconds = 1;  // the time of a usual action
  double lr = 1e-2, weight_decay = kLinearDecay;
};

// Anticipation: the logits of a step are its forecast.
class LinearForecaster : public Streamer {
 public:
  LinearForecaster(Linear layer, RowMemory memory) : layer_(std::move(layer)), memory_(std::move(memory)) {}

  void push(Step step, Answers& answers) override {
    const Tensor x = memory_.add(step.row);
    ++steps_;
    if (!step.skipped) answers.forecasts.push_back({steps_, layer_(x.to(layer_.options()))});
  }

 private:
  Linear layer_;
  RowMemory memory_;
  int64_t steps_ = 0;
};

// Detection: each step gets the class with the highest smoothed probability, and a run of steps with one
// class is an action. It is reported at the step that ends the run. The last class is the background.
class LinearDetector : public Streamer {
 public:
  LinearDetector(Linear layer, RowMemory memory, std::vector<std::string> classes, Clock clock, double pace)
      : layer_(std::move(layer)),
        memory_(std::move(memory)),
        classes_(std::move(classes)),
        clock_(clock),
        pace_(pace),
        lag_(pace / 8),
        smoothed_(lag_) {}

  void push(Step step, Answers& answers) override {
    const Tensor logits = layer_(memory_.add(step.row).to(layer_.options()));
    const std::vector<double> probabilities = smoothed_.add(softmax(logits).to(Device::cpu)).values();
    const int64_t label = std::ranges::max_element(probabilities) - probabilities.begin();
    if (!std::isfinite(probabilities[label])) throw Error("the model's output is not finite");
    if (label != run_.label) {
      report(/*now=*/steps_ + 1, answers);
      run_ = {label, steps_};
    }
    run_.total_probability += probabilities[label];
    steps_ += 1;
  }

  void finish(Answers& answers) override { report(/*now=*/steps_, answers); }

 private:
  struct Run {
    int64_t label = -1;
    double start = 0, total_probability = 0;
  };

  // The score is the mean probability, and less for a run that is shorter than the usual action.
  void report(double now, Answers& answers) const {
    if (run_.label < 0 || run_.label == std::ssize(classes_) || steps_ <= lag_) return;
    const auto seconds = [&](double step) { return rounded_seconds(clock_.seconds_at(std::max(step, 0.0))); };
    const Segment segment{seconds(run_.start - lag_), seconds(steps_ - lag_), classes_[run_.label]};
    const double score = run_.total_probability / std::max(steps_ - run_.start, pace_);
    answers.detections.push_back({segment, score, seconds(now)});
  }

  Linear layer_;
  RowMemory memory_;
  std::vector<std::string> classes_;
  Clock clock_;
  double pace_, lag_;  // in steps. Smoothing delays each boundary by about its half-life
  RunningMean smoothed_;
  Run run_;
  double steps_ = 0;
};

class LinearModel : public Model {
 public:
  LinearModel() : Model("linear") {}

  LinearSettings& settings() override { return settings_; }
  void build() override { layer_.emplace(RowMemory::kParts * settings_.feat_dim, num_outputs()); }
  Module& network() override { return *layer_; }

  // An earlier run's pace is that of its own data.
  void configure(const TrainingRequest& request) override {
    Model::configure(request);
    if (request.recipe.empty() && !settings_.was_asked("pace_seconds")) {
      settings_.set("pace_seconds", 1, Source::preset);
    }
  }

  // About 1,000 steps of Adam.
  void derive_settings(const Plan& plan) override {
    const double pace =
        settings_.detects() ? median_length(plan.train.videos) : median_gap(plan.train.videos);
    settings_.derive("pace_seconds", std::max(pace, settings_.step_seconds));
    if (settings_.detects()) {
      warn_of_odd_segments(plan.train.videos);
      settings_.derive("rehearse", true);
      settings_.derive("weight_decay",
                       detection_decay(share_of_a_class(plan.train.videos, settings_.num_classes)));
    }
    const int64_t count = count_samples(plan);
    settings_.derive("batch_size", std::clamp<int64_t>(count / 32, 16, 256));
    settings_.derive(
        "epochs", std::clamp<int64_t>(1000 * settings_.loop.batch_size / std::max<int64_t>(count, 1), 5, 40));
    settings_.derive("lr", linear_lr(settings_.feat_dim));
  }

  int64_t count_samples(const Plan& plan) override {
    const int64_t count = count_in(plan.train);
    if (count == 0) throw nothing_to_observe(settings_.train_subset, settings_.tau_a);
    return count;
  }

  bool fit(Loop& loop, const Plan& plan) override {
    LinearLearner learner(*layer_, settings_.lr, settings_.weight_decay);
    const Samples samples = linear_samples(*this, plan.train, standardizer, settings_.pace_seconds);
    const int64_t batches = ceil_div(samples.count, settings_.loop.batch_size);
    const Schedule schedule = warmup_cosine(0, static_cast<double>(settings_.loop.epochs), batches);
    const auto samples_of = [&](const Dataset& held_out) {
      const int64_t every = count_in(held_out) / kMostHeldOut;
      return linear_samples(*this, held_out, standardizer, settings_.pace_seconds, every);
    };
    return loop.fit(network_phase(*this, plan, learner, samples, schedule, samples_of));
  }

  std::unique_ptr<Streamer> stream(const Clock& clock, int64_t /*batch*/) override {
    const double pace = settings_.pace_seconds * clock.rate;
    const RowMemory memory(standardizer, pace);
    if (!settings_.detects()) return std::make_unique<LinearForecaster>(*layer_, memory);
    return std::make_unique<LinearDetector>(*layer_, memory, names_of(classes), clock, pace);
  }

 private:
  int64_t count_in(const Dataset& subset) {
    int64_t count = 0;
    for (size_t i = 0; i < subset.videos.size(); ++i) count += std::ssize(labelled_steps(*this, subset, i));
    return count;
  }

  int64_t num_outputs() const { return settings_.num_classes + (settings_.detects() ? 1 : 0); }

  LinearSettings settings_;
  std::optional<Linear> layer_;
};

}  // namespace

ModelKind linear_model() {
  return {.name = "linear",
          .title = "Linear",
          .about = "is logistic regression, a yardstick for either task: --set task=detection|anticipation",
          .make = [] { return std::make_unique<LinearModel>(); }};
}

}  // namespace fg
