#include "models/hat/loss.h"

#include <cmath>

namespace fg::hat {
namespace {

// Fills in the targets of one moment.
class Labeller {
 public:
  Labeller(const Config& config, const Moment& moment, Targets& targets, int64_t sample)
      : config_(config),
        actions_(moment.actions),
        t_(static_cast<double>(moment.step)),
        width_(config.num_classes + 1),
        classes_(targets.classes.mutable_data<float>() + sample * targets.classes.stride(0)),
        regression_(targets.regression.mutable_data<float>() + sample * targets.regression.stride(0)),
        snippet_(targets.snippet.mutable_data<float>() + sample * width_) {}

  void label() {
    snippet_[config_.num_classes] = 1;
    for (int64_t m = 0; m < config_.num_anchors(); ++m) {
      classes_[m * width_ + config_.num_classes] = 1;
      regression_[2 * m + 1] = kNoMatch;
    }
    config_.released() ? label_as_released() : label_as_paper();
  }

 private:
  // Each anchor takes the action that overlaps it most.
  void label_as_paper() {
    for (int64_t m = 0; m < config_.num_anchors(); ++m) {
      const auto fit = [&](const Action& action) {
        return overlap(config_, last(config_.anchors[m]), action.time);
      };
      const auto best = std::max_element(actions_.begin(), actions_.end(),
                                         [&](const Action& a, const Action& b) { return fit(a) < fit(b); });
      if (best != actions_.end() && fit(*best) > config_.match_iou) match(m, *best, /*least_length=*/0);
    }
    for (const Action& action : actions_) {
      if (overlap(config_, last(config_.short_len), action.time) > 0) mark(snippet_, action.label);
    }
  }

  // An anchor takes every candidate that fits, and the last gives the regression. The shortest anchor also
  // takes actions inside it, and the longest takes actions that it lies inside.
  void label_as_released() {
    const std::vector<const Action*> nearby = actions_near(config_.anchors.back());
    for (int64_t m = 0; m < config_.num_anchors(); ++m) {
      const Interval anchor = last(config_.anchors[m]);
      const bool shortest = m == 0, longest = m == config_.num_anchors() - 1;
      for (const Action* action : candidates(nearby, config_.anchors[m])) {
        const double end = action->time.end;
        const double start = end - (end - action->time.start);  // rounded as the released code rounds it
        const double fit = overlap(config_, anchor, {start, end});
        if (fit >= config_.match_iou || (shortest && anchor.start < start && end < t_) ||
            (longest && start < anchor.start && t_ < end)) {
          match(m, *action, /*least_length=*/1);
        }
        if (longest && fit >= 0) mark(snippet_, action->label);
      }
    }
  }

  // Those that cover one of the last `steps` steps:
  // by class, and within a class the latest in the file first.
  std::vector<const Action*> actions_near(int64_t steps) const {
    std::vector<const Action*> nearby;
    for (auto action = actions_.rbegin(); action != actions_.rend(); ++action) {
      if (covers(*action, last(steps - 1))) nearby.push_back(&*action);
    }
    std::stable_sort(nearby.begin(), nearby.end(), [](auto* a, auto* b) { return a->label < b->label; });
    return nearby;
  }

  // At each step a class belongs to its latest action in the file. The candidates are the owners of the last
  // `steps` steps, in order of first appearance.
  std::vector<const Action*> candidates(const std::vector<const Action*>& nearby, int64_t steps) const {
    std::vector<const Action*> found;
    for (int64_t back = std::min(steps - 1, static_cast<int64_t>(t_)); back >= 0; --back) {
      const double step = t_ - static_cast<double>(back);
      int64_t owned_class = -1;
      for (const Action* action : nearby) {
        if (action->label == owned_class || !covers(*action, {step, step})) continue;
        owned_class = action->label;
        if (std::find(found.begin(), found.end(), action) == found.end()) found.push_back(action);
      }
    }
    return found;
  }

  static bool covers(const Action& action, Interval steps) {
    return std::trunc(action.time.start) <= steps.end && steps.start <= std::trunc(action.time.end);
  }

  Interval last(int64_t steps) const { return {t_ - static_cast<double>(steps), t_}; }

  void mark(float* row, int64_t label) const {
    row[label] = 1;
    row[config_.num_classes] = 0;
  }

  void match(int64_t m, const Action& action, double least_length) {
    const auto anchor = static_cast<double>(config_.anchors[m]);
    mark(classes_ + m * width_, action.label);
    regression_[2 * m] = static_cast<float>((action.time.end - t_) / anchor);
    regression_[2 * m + 1] =
        static_cast<float>(std::log(std::max(action.time.end - action.time.start, least_length) / anchor));
  }

  const Config& config_;
  std::span<const Action> actions_;
  double t_;
  int64_t width_;
  float *classes_, *regression_, *snippet_;
};

}  // namespace

Targets make_targets(const Config& config, std::span<const Moment> moments) {
  const int64_t batch = std::ssize(moments), anchors = config.num_anchors(), width = config.num_classes + 1;
  Targets targets{zeros({batch, anchors, width}), zeros({batch, anchors, 2}), zeros({batch, width})};
  for (int64_t sample = 0; sample < batch; ++sample) {
    Labeller(config, moments[sample], targets, sample).label();
  }
  return targets;
}

Tensor matched_anchors(const Tensor& regression) {
  return greater(squeeze(slice(regression, 2, 1, 1), 2), full({}, -100, regression.options()));
}

}  // namespace fg::hat
