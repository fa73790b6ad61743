// The gradient check, part 2: measuring the slope of g along one direction, and the error of that.
#pragma once

#include <cfloat>
#include <span>

#include "autograd/gradcheck/subject.h"

namespace fg::checking {

inline constexpr double kStepRatio =
    3.3;                              // between neighbouring steps. A power of 2 would repeat their rounding
inline constexpr double kSafety = 6;  // an error bar is this many times the noise that was seen

struct Element {
  int64_t index;
  double value, claim;
  double share = 1;  // of a step
};
using Group = std::span<const Element>;

struct Slope {
  double value = NAN, error = INFINITY;
  bool at_kink = false;
  bool straight = false;  // no curvature shows at its step
};

// Central differences of g along a group's direction, at steps that differ by kStepRatio.
// A long step suffers from curvature, and a short one from rounding. Its neighbours show by how much.
class Probe {
 public:
  Probe(Subject& subject, size_t which, Group group)
      : subject_(subject), which_(which), group_(group), outputs_(subject.y.size()) {
    const double size = std::max({largest_of(subject.y), std::abs(group.back().value), 1.0});
    plausible_noise = 1000 * DBL_EPSILON * size;
  }

  double measure(double step) {
    const Values &w = subject_.w, &y = subject_.y;
    Values above, below;  // f's values with the group a step up, and a step down
    double slope = 0;
    // <lab 3 difference>
    above = output_at(step);
    below = output_at(-step);
    for (size_t i = 0; i < w.size(); ++i) slope += w[i] * (above[i] - below[i]) / (2 * step);
    // </lab>
    if (!std::isfinite(slope)) {
      steps_.erase(first_beyond(step), steps_.end());
      limit = std::min(limit, step);
      return slope;
    }
    double bend = 0;
    for (size_t i = 0; i < w.size(); ++i) {
      const double up = above.at(i) - y[i], down = below.at(i) - y[i];
      const double move = std::max(std::abs(up), std::abs(down));
      bend += w[i] * (up + down) / step;
      if (move == 0) outputs_[i].stood_still = true;
      if (move > 0) outputs_[i].least_move = std::min(outputs_[i].least_move, move);
      if (move > 0) shortest_felt = std::min(shortest_felt, step);
    }
    steps_.insert(first_beyond(step), {step, slope, bend});
    return slope;
  }

  // The estimate with the smallest error.
  Slope best(double least_noise = 0) const {
    Slope best;
    double noise = std::max(rounding(), least_noise);
    for (size_t k = 0; k + 2 < steps_.size(); ++k) {
      // Noise that a shorter step showed is still there, even if two longer ones happen to agree.
      noise = std::max(noise, std::abs(disagreement(k)));
      // Curvature's part of the bend shrinks with the step. What stays is a kink.
      const double kink = std::abs(kStepRatio * steps_[k].bend - steps_[k + 1].bend) / (kStepRatio - 1);
      const double error = kSafety * noise / steps_[k].h + kink;
      if (error >= best.error) continue;
      best = {.value = richardson(k),
              .error = error,
              .at_kink = kink * steps_[k].h > plausible_noise,
              .straight = std::abs(steps_[k].bend) <= error};
    }
    return best;
  }

  // Whether many steps disagree, both ways, in about the seventh digit of the outputs: float32 does that.
  bool is_noisy() const {
    const double size = size_of_outputs(/*that_moved=*/true);
    int up = 0, down = 0;
    for (size_t k = 0; k + 2 < steps_.size(); ++k) {
      const double gap = std::abs(disagreement(k));
      if (gap > std::max(1e-9 * size, plausible_noise) && gap < 1e-5 * size) {
        ++(disagreement(k) > 0 ? up : down);
      }
    }
    return up > 0 && down > 0 && up + down >= 5;
  }

  bool moved(size_t output) const { return std::isfinite(outputs_[output].least_move); }

  double size_of_outputs(bool that_moved) const {
    double length = 0;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (moved(i) == that_moved) length = std::hypot(length, subject_.w[i] * subject_.y[i]);
    }
    return length;
  }

  double limit = INFINITY;          // a step this long leaves f's domain
  double shortest_felt = INFINITY;  // of the steps that moved any output
  double plausible_noise;           // the most that float64 explains, with numbers of f's size or of 1

 private:
  struct Step {
    double h;
    double slope;  // (g(h) - g(-h)) / 2h = g' + g''' h^2 / 6 + ...
    double bend;   // the slope on the right less that on the left = g'' h + ...
  };
  struct Output {
    double least_move = INFINITY;
    bool stood_still = false;
  };

  // NaN, if the step makes f throw.
  Values output_at(double step) const {
    std::vector<Tensor> inputs = subject_.inputs;
    Values x = inputs[which_].values();
    for (const Element& element : group_) x[element.index] += step * element.share;
    inputs[which_] = from_values(inputs[which_].shape(), x, inputs[which_].options());
    try {
      return reshape(subject_.output_at(inputs), subject_.dy.shape()).values();
    } catch (const std::exception&) {
      return Values(subject_.y.size(), NAN);
    }
  }

  std::vector<Step>::iterator first_beyond(double h) {
    return std::ranges::upper_bound(steps_, h, {}, &Step::h);
  }

  // Richardson's method: two steps, combined so that their errors in h^2 cancel.
  double richardson(size_t k) const {
    return steps_[k].slope + (steps_[k].slope - steps_[k + 1].slope) / (kStepRatio * kStepRatio - 1);
  }

  // Between neighbouring estimates, as a change in g.
  double disagreement(size_t k) const { return (richardson(k) - richardson(k + 1)) * steps_[k].h; }

  // The least noise that g can have. Only outputs that moved count, so a large one elsewhere costs nothing.
  // One that stood still and then jumped, as log(1 + tiny) does, has been rounded by that jump.
  double rounding() const {
    double noise = DBL_EPSILON * size_of_outputs(/*that_moved=*/true);
    for (const Output& output : outputs_) {
      if (output.stood_still && output.least_move < plausible_noise) {
        noise = std::hypot(noise, output.least_move);
      }
    }
    for (const Element& element : group_) {
      noise = std::hypot(noise, DBL_EPSILON * element.value * element.claim);
    }
    return noise / 2;
  }

  Subject& subject_;
  size_t which_;
  Group group_;
  std::vector<Step> steps_;  // the shortest first
  std::vector<Output> outputs_;
};

}  // namespace fg::checking
