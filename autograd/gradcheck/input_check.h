// The gradient check, part 3: judging the gradient of one input.
#pragma once

#include <iomanip>

#include "autograd/gradcheck/probe.h"

namespace fg::checking {

inline constexpr double kMeasured =
    5e-4;  // a gradient counts as measured once it is known to this share of itself

struct Verdict {
  double gap() const { return std::abs(claim - slope.value); }
  bool wrong() const { return gap() > allowed; }

  Element first;            // of the group
  double claim = 0;         // the slope that backward() implies
  double least = INFINITY;  // of the elements' parts in that
  Slope slope = {};
  double allowed = 0;
  bool measured = false;  // every element is known to kMeasured of itself
  bool cancels = false;   // the group reaches the output, and all that it changes there is rounding
  bool noisy = false;
};

// What the elements of a sample that are wrong have in common. The first is one of them.
inline std::string pattern_in(const std::vector<Verdict>& sample) {
  const double factor = sample[0].claim / sample[0].slope.value;
  bool constant = std::isfinite(factor), truly_zero = true;
  std::multiset<double> wrong, right;  // the input's values there
  for (const Verdict& one : sample) {
    if (one.measured && !one.wrong()) right.insert(one.first.value);
    if (!one.wrong()) continue;
    wrong.insert(one.first.value);
    truly_zero = truly_zero && std::abs(one.slope.value) <= one.slope.error;
    const double slack = 0.01 * std::min(one.gap(), std::abs(one.claim)) + std::abs(factor) * one.allowed;
    constant = constant && std::abs(one.claim - factor * one.slope.value) <= slack;
  }

  std::string where =
      text("It is wrong at ", wrong.size(), " of ", sample.size(), " elements measured alone");
  if (wrong.size() > 2 && right.size() > 2) {
    if (*wrong.rbegin() < *right.begin()) {
      where += text(", all with an input of ", *wrong.rbegin(), " or less");
    }
    if (*wrong.begin() > *right.rbegin()) {
      where += text(", all with an input of ", *wrong.begin(), " or more");
    }
  }
  if (truly_zero) return where + ". There the true gradient is zero.";
  if (constant && factor == 0) return where + ". There backward gives zeros.";
  if (constant && std::abs(factor + 1) < 1e-4) return where + ". There backward has the wrong sign.";
  if (constant && wrong.size() > 1) {
    return text(where, ", by a constant factor: backward gives ", std::setprecision(7), factor,
                " times the truth.");
  }
  return where +
         (std::abs(factor - 1) < 1e-4
              ? ". Look for a small term that is left out, such as an epsilon, or for float32 in backward."
              : ".");
}

class InputCheck {
 public:
  // Throws at a wrong element.
  InputCheck(Subject& subject, size_t which)
      : subject_(subject),
        which_(which),
        x_(subject.inputs[which].values()),
        claims_(subject.claims[which]),
        scale_(scale_of(x_)),
        spare_runs_(2 * subject.options.max_elements) {
    for (int64_t i = 0; i < std::ssize(x_); ++i) noise_ = std::max(noise_, noise_in_claim(i));
    for (const auto& [band, group] : bands()) check(group);
  }

  int64_t measured = 0;  // elements
  bool cancelled = false;
  double worst = 0;
  std::string doubt;  // why an element that matters could not be judged

 private:
  // Elements whose gradients are within a factor of 16, so that none hides behind a larger one.
  // Each moves the way that raises g, so a common error adds up. Random shares keep two from cancelling.
  std::map<double, std::vector<Element>> bands() const {
    const RandomScope scope(subject_.options.seed, /*batch=*/2 + static_cast<int64_t>(which_));
    const Values shares = uniform({std::ssize(x_)}, 0.5, 1, {DType::float64}).values();
    std::map<double, std::vector<Element>> found;
    for (int64_t i = 0; i < std::ssize(x_); ++i) {
      const double band = std::floor(-std::log2(std::abs(claims_[i])) / 4);
      found[band].push_back({i, x_[i], claims_[i], std::copysign(shares[i], claims_[i])});
    }
    const auto size = [](const Element& element) { return std::abs(element.value); };
    for (auto& [band, group] : found) std::ranges::stable_sort(group, {}, size);  // halves then part by scale
    return found;
  }

  void check(Group group) {
    const Verdict verdict = judge(group);
    const double error = verdict.slope.error;
    const bool negligible =
        (verdict.gap() + error) * std::max(scale_, 1.0) <= kMeasured * subject_.largest_effect;
    const bool doubtful = !verdict.measured && !verdict.cancels && !negligible && doubt.empty();
    const bool coarse = verdict.gap() > subject_.options.tolerance * verdict.least + error ||
                        (!verdict.measured && verdict.claim > error);
    if (group.size() > 1 && (verdict.wrong() || doubtful || (coarse && spare_runs_ > 0))) {
      check(group.first(group.size() / 2));
      check(group.subspan(group.size() / 2));
    } else if (verdict.wrong()) {
      throw Failure(explain(verdict)).by(verdict.gap() / verdict.allowed);
    } else if (doubtful) {
      doubt = explain(verdict);
    } else {
      measured += verdict.measured ? std::ssize(group) : 0;
      cancelled = cancelled || verdict.cancels;
      if (verdict.gap() > 0) worst = std::max(worst, verdict.gap() / verdict.allowed);
    }
  }

  Verdict judge(Group group) {
    Verdict verdict{group[0]};
    for (const Element& element : group) {
      verdict.claim += element.claim * element.share;
      verdict.least = std::min(verdict.least, element.claim * element.share);
    }
    const double tolerance = subject_.options.tolerance, middle = std::abs(group[group.size() / 2].value);
    const double size = middle > 1e-100 ? middle : scale_;
    const double first = subject_.options.step * size;
    const double shortest = std::min(1e-12 * size, first / 100), longest = std::max({size, scale_, 1.0}) / 3;

    // Most claims are confirmed by the first step. Then longer and shorter ones are tried in turn.
    Probe probe(subject_, which_, group);
    verdict.allowed = tolerance * verdict.least;
    verdict.slope = {probe.measure(first), 0};
    for (double factor = kStepRatio; first * factor <= longest || first / factor >= shortest;
         factor *= kStepRatio) {
      verdict.measured = verdict.gap() + verdict.slope.error < verdict.allowed;
      if (verdict.measured) return verdict;
      if (first * factor <= std::min(longest, probe.limit)) probe.measure(first * factor);
      if (first / factor >= shortest) probe.measure(first / factor);
      verdict.slope = probe.best();
      spare_runs_ -= 4;
    }

    const bool only_rounding = verdict.slope.error * std::max(size, 1.0) < 1000 * probe.plausible_noise;
    const bool output_jitters = probe.shortest_felt < 1e-9 * size && verdict.claim <= verdict.slope.error;
    const bool claims_jitter = noise_ > 1e-4 * largest_of(claims_);
    const bool is_flat = std::abs(verdict.slope.value) <= verdict.slope.error;
    verdict.cancels = only_rounding && is_flat && (output_jitters || claims_jitter);
    verdict.noisy = probe.is_noisy();

    // The claim must now lie within the error of its own measurement. Four kinds of rounding add to that.
    const auto disagrees = [&] { return verdict.gap() > tolerance * verdict.claim + verdict.slope.error; };
    if (disagrees()) {
      // In x (1 + erf x) at x = -6, a short step leaves the sum as it was, and sees a clean straight line.
      const Slope rough = probe.best(DBL_EPSILON * std::max(size, 1.0) * std::sqrt(group.size()));
      const bool confirms = std::abs(verdict.claim - rough.value) < kMeasured * verdict.least;
      if (verdict.slope.straight || confirms) verdict.slope = rough;
    }
    if (disagrees()) {
      verdict.slope.error += rounding_of_backward(group) + lost_in_outputs(group, probe, longest);
      if (is_flat) verdict.slope.error += left_by_cancelling();
    }
    verdict.allowed = tolerance * verdict.claim + verdict.slope.error;
    verdict.measured = verdict.gap() + verdict.slope.error < std::max(kMeasured, tolerance) * verdict.least;
    return verdict;
  }

  // A gradient grows in proportion to dy. What rounding leaves of a true zero does not.
  double noise_in_claim(int64_t i) const {
    const double gap = std::abs(subject_.claims_of_scaled_dy[which_][i] / kDyScale - claims_[i]);
    return gap > 1e-6 * std::abs(claims_[i]) ? gap : 0;
  }

  // A backward pass rounds too. It leaves noise where the truth is 0, and gives 0 for sigmoid(40) - 1.
  // A claim of the second kind stays the same when x moves a little.
  double rounding_of_backward(Group group) {
    if (claims_nearby_.empty()) {
      std::vector<Tensor> nearby = subject_.inputs;
      nearby[which_] = (1 + 1e-12) * nearby[which_];
      claims_nearby_ = subject_.gradients(nearby, subject_.dy)[which_];
    }
    const double largest = largest_of(claims_);
    double total = 0;
    for (const Element& element : group) {
      if (noise_in_claim(element.index) > 0) total += std::min(kSafety * noise_, 1e-9 * largest);
      if (claims_nearby_[element.index] == element.claim) total += 8 * DBL_EPSILON * std::min(largest, 1.0);
    }
    return total;
  }

  // A true zero may be a sum of terms that cancel, each a gradient times an input. In a saturated softmax,
  // one of them is rounded away and the other is left.
  double left_by_cancelling() const {
    double largest_input = 1;
    for (const Tensor& x : subject_.inputs) largest_input = std::max(largest_input, scale_of(x.values()));
    return std::min(DBL_EPSILON * largest_input, 1e-9) * largest_of(claims_);
  }

  // An output of 1 - 1e-20 never moves, though it has a slope. Backward, asked again without the outputs
  // that never moved, tells how much of its claim runs through them. Their rounding can hide only so much.
  double lost_in_outputs(Group group, const Probe& probe, double longest_step) const {
    Values w = subject_.w;
    for (size_t i = 0; i < w.size(); ++i) w[i] = probe.moved(i) ? w[i] : 0;
    const Tensor dy = from_values(subject_.dy.shape(), w, subject_.dy.options());
    const Values visible = subject_.gradients(subject_.inputs, dy)[which_];
    double lost = 0;
    for (const Element& element : group) lost += (element.claim - visible[element.index]) * element.share;
    const double most = kSafety * DBL_EPSILON * probe.size_of_outputs(/*that_moved=*/false) / longest_step;
    return std::min(2 * std::abs(lost), most);
  }

  // Of one element that is wrong, or cannot be judged.
  std::string explain(const Verdict& verdict) {
    const Element& element = verdict.first;
    const std::string place = text("at element ", subject_.inputs[which_].shape().position_of(element.index),
                                   " of ", subject_.names[which_], ", which is ", element.value, ", ");
    if (std::isnan(verdict.slope.value)) {
      return place + "nothing was measured: f is not defined on both sides. Move the input off that edge. " +
             "Indices must be int64.";
    }
    const double truth = verdict.slope.value / element.share + 0,
                 error = verdict.slope.error / std::abs(element.share);
    return text(place, std::setprecision(10), "backward gives ", element.claim,
                " and finite differences give ", truth, " +/- ", std::setprecision(1), error, ". ",
                cause_of(verdict));
  }

  std::string cause_of(const Verdict& verdict) {
    const Element& found = verdict.first;
    const double uncut =
        subject_.gradients(subject_.inputs, subject_.dy, {.ignores_no_grad = true})[which_][found.index];
    if (verdict.wrong() && std::abs(uncut * found.share - verdict.slope.value) <= verdict.allowed) {
      return "A NoGrad inside f cuts the tape: without it, the two agree.";
    }
    if (verdict.wrong() && largest_of(claims_) == 0) {
      return "Backward gives zeros everywhere. Look for a detach(), or an input that record was not given.";
    }
    if (verdict.wrong() && claims_ == subject_.claims_of_scaled_dy[which_]) {
      return "Backward gives the same for every dy. By the chain rule, it must multiply by dy.";
    }

    std::vector<Verdict> sample = {verdict};  // and some others, each measured alone
    for (const int64_t i : shuffled_order(std::ssize(x_), subject_.options.seed, 0)) {
      const Element element{i, x_[i], claims_[i], std::copysign(1, claims_[i])};
      if (i != found.index && sample.size() < 20) sample.push_back(judge({&element, 1}));
    }
    const auto noisy = std::ranges::count_if(sample, &Verdict::noisy);
    if (2 * noisy > std::ranges::count_if(sample, &Verdict::wrong) && 4 * noisy >= std::ssize(sample)) {
      return "f's values are good to about 7 digits only, as when it computes in float32. Keep to float64.";
    }
    if (verdict.wrong()) return pattern_in(sample);
    if (verdict.slope.at_kink) {
      return "f has a kink or a jump there, as relu has at 0. Move the input off it.";
    }
    return "The step is lost in rounding. Check where f changes more, or without a large constant.";
  }

  Subject& subject_;
  const size_t which_;
  const Values x_, claims_;
  const double scale_;
  int64_t spare_runs_;  // of f, for halving groups that agree but are only coarsely measured
  double noise_ = 0;    // the most in any claim
  Values claims_nearby_;
};

}  // namespace fg::checking
