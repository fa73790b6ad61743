// The gradient check. For a random w, backward() claims a gradient of the number g(x) = <w, f(x)>.
// A plain sum would not do: every row of a softmax sums to 1, so a backward pass of zeros would pass.
//
//   1. Subject runs f and its backward pass, with the same dropout each time.
//   2. Probe measures the slope of g along one direction, and the error of that measurement.
//   3. InputCheck moves groups of elements at once. It halves a group that disagrees, down to one element.
//   4. check_uses runs the backward pass again, on the kinds of tensors that real use brings.
#include "autograd/gradcheck.h"

#include <bit>
#include <cfloat>
#include <cmath>
#include <deque>
#include <iomanip>
#include <span>

#include "autograd/node.h"
#include "autograd/ops.h"
#include "engine/kernels.h"
#include "engine/random.h"

namespace fg {
namespace {

using Values = std::vector<double>;
using Gradients = std::vector<Values>;  // of each input, and last the output's own values

constexpr double kStepRatio = 3.3;  // between neighbouring steps. A power of 2 would repeat their rounding
constexpr double kSafety = 6;       // an error bar is this many times the noise that was seen
constexpr double kDyScale = -1000.1;
constexpr double kMeasured = 5e-4;  // a gradient counts as measured once it is known to this share of itself

constexpr const char* kOverwrites = "f overwrites an input, which another op may share";

// Ends the check, and becomes its result.
struct Failure : Error {
  using Error::Error;
  Failure by(double times_allowed) {
    excess = times_allowed;
    return *this;
  }
  double excess = INFINITY;
};

double largest_of(const Values& values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

// The root mean square, or 1 for zeros.
double scale_of(const Values& values) {
  double length = 0;
  for (const double value : values) length = std::hypot(length, value);
  return length > 1e-100 ? length / std::sqrt(values.size()) : 1;
}

void require_finite(const Values& values, const Shape& shape, const std::string& what) {
  for (int64_t i = 0; i < shape.numel(); ++i) {
    if (std::isfinite(values[i])) continue;
    const char* kind = std::isnan(values[i]) ? "NaN" : "infinite";
    throw Failure("element ", shape.position_of(i), " of ", what, " is ", kind);
  }
}

// All their elements, to see later if any was overwritten. Unlike numbers, the bits of a NaN are equal.
std::vector<uint64_t> bits_of(Args tensors) {
  std::vector<uint64_t> bits;
  for (const Tensor& x : tensors) {
    for (const double value : x.values()) bits.push_back(std::bit_cast<uint64_t>(value));
  }
  return bits;
}

// ---- 1. Running the function

// The first run of f notes what passes through stop_gradient, and later runs get that back.
struct HeldConstants {
  static inline thread_local HeldConstants* current = nullptr;
  std::vector<Tensor> values;
  size_t next = 0;
};

// The circumstances of one forward and backward pass.
struct Use {
  using Layout = Tensor (*)(const Tensor&);
  Layout of_inputs = kernels::clone;
  Layout of_every_dy = nullptr;
  bool calls_twice = false;  // f also runs on other inputs before the backward pass
  bool ignores_no_grad = false;
};

// f at the point of the check. Its inputs, and then a module's parameters, are one list of float64 tensors.
class Subject {
 public:
  Subject(TensorFunction f, Args given, const NamedTensors& members, const CheckOptions& options)
      : options(options), f_(std::move(f)), given_(given) {
    for (size_t i = 0; i < given.size(); ++i) {
      if (given[i].dtype() != DType::int64) add_input(text("input ", i), given[i], given[0].device());
    }
    given_count_ = inputs.size();
    std::map<const Node*, size_t> places;  // a weight with two names is one input
    for (const auto& [name, member] : members) {
      if (const Node* node = member->origin().node.get()) {
        if (places.emplace(node, inputs.size()).second) add_input(name, *member, member->device());
        parameters_.emplace_back(member, places[node]);
      }
      const DType dtype = member->dtype() == DType::int64 ? DType::int64 : DType::float64;
      restorers_.emplace_back(*member, kernels::clone(member->to(dtype)));
    }

    if (!std::ranges::any_of(inputs, &Tensor::numel)) {
      throw Failure("nothing was measured: the input is empty, or is int64 and takes no gradient");
    }
    const auto before = bits_of(inputs);
    const Tensor output = output_at(inputs);
    if (bits_of(inputs) != before) throw Failure(kOverwrites);
    if (output.numel() == 0) throw Failure("nothing was measured: the output is empty");
    require_float64("f", output.options());
    y = output.values();
    require_finite(y, output.shape(), "the output");

    const RandomScope scope(options.seed, /*batch=*/1);
    w = uniform(output.shape(), -1, 1, {DType::float64}).values();
    for (double& value : w) value += std::copysign(0.5, value);  // near 0, it would leave an output unchecked
    dy = from_values(output.shape(), w, output.options());
    claims = gradients(inputs, dy);
    claims_of_scaled_dy = gradients(inputs, kDyScale * dy);
    if (!compare(output_at(inputs), output, 1e-12)) {
      throw Failure("nothing was measured: f gives other values each time. Draw its random numbers with ",
                    "uniform, normal or dropout, which the check repeats.");
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      require_finite(claims[i], inputs[i].shape(), "the gradient of " + names[i]);
      const double reach = std::max(scale_of(inputs[i].values()), 1.0);
      largest_effect = std::max(largest_effect, largest_of(claims[i]) * reach);
    }
  }

  Tensor output_at(Args all) {
    const NoGrad no_grad;
    return evaluate(all, options.seed);
  }

  // What backward() gives each of `all`, when the output's gradient is `upstream`.
  Gradients gradients(Args all, const Tensor& upstream, const Use& use = {}) {
    std::vector<Tensor> leaves;
    for (const Tensor& x : all) leaves.push_back(parameter(x));
    std::vector<Tensor> arguments = leaves;
    for (size_t i = 0; i < given_count_; ++i) {
      arguments[i] = use.of_inputs(all[i]);
      arguments[i].set_origin(leaves[i].origin());
    }
    const auto before = bits_of(arguments);
    const auto send_upstream = [upstream](const Tensor&) { return Grads{upstream}; };
    const Tensor output = forward(arguments, use);
    const Values output_values = output.values();
    const Tensor g = record("g", zeros({}), {output}, send_upstream);
    if (g.requires_grad()) {
      watch_ops(*g.origin().node, leaves[0].origin().node->order, use);
      const RandomScope repeatable(options.seed, /*batch=*/-1);
      backward(g);
    }
    if (bits_of(arguments) != before) throw Failure(kOverwrites);

    Gradients found;
    for (const Tensor& x : leaves) found.push_back(grad(x).defined() ? grad(x).values() : Values(x.numel()));
    found.push_back(output_values);
    return found;
  }

  // Whether an op of f was given the caller's own tensor, in place of the check's copy.
  bool reads_original(size_t i) const { return observer_.read.contains(originals_[i].get()); }

  const CheckOptions options;
  std::vector<Tensor> inputs;
  std::vector<std::string> names;
  Values y, w;
  Tensor dy;  // w again
  Gradients claims, claims_of_scaled_dy;
  double largest_effect = 0;  // on g, of moving any one element by its input's scale

 private:
  void add_input(const std::string& name, const Tensor& x, Device device) {
    names.push_back(name);
    originals_.push_back(x.storage());
    inputs.push_back(kernels::clone(x.to({DType::float64, device})));
    require_finite(x.values(), x.shape(), name);
  }

  static void require_float64(const std::string& op, Options result) {
    if (result.dtype == DType::float64) return;
    if (result.dtype == DType::int64) throw Failure(op, " gives int64, which takes no gradient");
    throw Failure(op, " gives float32, whose rounding hides a slope. Keep the type of the inputs.");
  }

  Tensor evaluate(Args all, uint64_t seed) {
    const RandomScope of_dropout(seed);
    const Scoped same_constants(HeldConstants::current, &constants_);
    constants_.next = 0;
    for (const auto& [member, place] : parameters_) *member = all[place];
    std::vector<Tensor> arguments = given_;
    size_t next = 0;
    for (Tensor& x : arguments) x = x.dtype() == DType::int64 ? x.to(given_[0].device()) : all[next++];
    return f_(arguments);
  }

  Tensor forward(std::vector<Tensor> arguments, const Use& use) {
    observer_.ignores_no_grad = use.ignores_no_grad;
    const Scoped observed(Observer::current, &observer_);
    const Tensor output = evaluate(arguments, options.seed);
    if (!use.calls_twice) return output;

    // Other values, masks and maxima, for an op that keeps them in one place for all calls.
    for (size_t i = 0; i < given_count_; ++i) {
      Values reversed = inputs[i].values();
      std::ranges::reverse(reversed);
      arguments[i] = 0.99 * parameter(from_values(inputs[i].shape(), reversed, inputs[i].options()));
    }
    try {
      evaluate(arguments, options.seed + 1);
    } catch (const std::exception&) {  // they lie outside f's domain
    }
    return output;
  }

  // Visits each op that f recorded. What is older than `first` is the caller's tape, and is cut off.
  static void watch_ops(Node& last, uint64_t first, const Use& use) {
    std::set<const Node*> seen;
    for (std::vector<Node*> open = {&last}; !open.empty();) {
      Node& node = *open.back();
      open.pop_back();
      for (Origin& source : node.sources) {
        if (source.node && source.node->order < first) source = {};
        if (!source.node || source.node->is_parameter() || !seen.insert(source.node.get()).second) continue;
        watch(*source.node, use);
        open.push_back(source.node.get());
      }
    }
  }

  static void watch(Node& op, const Use& use) {
    require_float64(text("the op '", op.name, "' in f"), op.outputs[0].options);
    op.backward = [inner = op.backward, name = op.name, use](Grads dys) {
      if (use.of_every_dy != nullptr) std::ranges::transform(dys, dys.begin(), use.of_every_dy);
      const auto before = bits_of(dys);
      const Grads dxs = inner(dys);
      if (bits_of(dys) != before) throw Failure("'", name, "' overwrites dy, which another op may share");
      return dxs;
    };
  }

  TensorFunction f_;
  std::vector<Tensor> given_;  // those that are int64 reach f as they are
  size_t given_count_ = 0;     // of the others
  HeldConstants constants_;
  std::vector<std::pair<Tensor*, size_t>> parameters_;  // and their places among the inputs
  std::deque<Scoped<Tensor>> restorers_;                // of the module's own tensors
  std::vector<std::shared_ptr<Storage>> originals_;     // of the inputs
  Observer observer_;
};

// ---- 2. Measuring one slope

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

// ---- 3. Judging the gradient of one input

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
std::string pattern_in(const std::vector<Verdict>& sample) {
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

// ---- 4. The same gradients in real use, where sum() sends back a broadcast dy and transpose() a strided one

// The same values, with the axes in reverse order and every element stored twice.
// Code that ignores strides then reads wrong numbers, but stays within the memory.
Tensor strided(const Tensor& x) {
  Shape strides = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) strides[axis] = 2 * x.shape().first(axis).numel();
  const Tensor memory({2 * x.numel()}, x.options());
  for (const int64_t skip : {0, 1}) kernels::copy_into(memory.view(x.shape(), strides, skip), x);
  return memory.view(x.shape(), strides);
}

// The first row in the place of every row, through a stride of 0.
Tensor broadcast(const Tensor& x) {
  Shape strides = contiguous_strides(x.shape());
  const auto* rows = std::ranges::find_if(x.shape(), [](int64_t size) { return size > 1; });
  if (rows != x.shape().end()) strides[static_cast<int>(rows - x.shape().begin())] = 0;
  return kernels::clone(x).view(x.shape(), strides);
}

Tensor repeated(const Tensor& x) { return kernels::clone(broadcast(x)); }

void require_same(Subject& subject, const Gradients& expected, const Tensor& dy, const Use& use,
                  const char* when) {
  const std::string lead = text("f is right in the plain case, but not ", when, ": ");
  const auto require_close = [&](const Values& actual, const Values& right, const Shape& shape,
                                 const std::string& name, double rounding) {
    const double allowed = subject.options.tolerance * largest_of(right) + rounding;
    for (int64_t i = 0; i < shape.numel(); ++i) {
      if (!std::isfinite(right[i]) || std::abs(actual.at(i) - right[i]) <= allowed) continue;
      throw Failure(lead, "element ", shape.position_of(i), " of ", name, " is ", actual[i], " and not ",
                    right[i]);
    }
  };
  Gradients actual;
  try {
    actual = subject.gradients(subject.inputs, dy, use);
  } catch (const Error& error) {
    throw Failure(lead, error.what());
  }
  // Another order of sums leaves other rounding, even where the result is truly 0.
  const double rounding = 1e-11 * std::max(subject.largest_effect, largest_of(subject.y));
  require_close(actual.back(), expected.back(), dy.shape(), "the output", rounding);
  for (size_t i = 0; i < subject.inputs.size(); ++i) {
    const Tensor& x = subject.inputs[i];
    require_close(actual[i], expected[i], x.shape(), "the gradient of " + subject.names[i],
                  rounding * largest_of(dy.values()) / scale_of(x.values()));
  }
}

void check_uses(Subject& subject) {
  const Tensor& dy = subject.dy;
  require_same(subject, subject.claims, dy, {.of_every_dy = strided}, "for a strided dy");
  require_same(subject, subject.claims, dy, {.of_inputs = strided}, "for strided inputs");
  require_same(subject, subject.gradients(subject.inputs, repeated(dy)), broadcast(dy), {},
               "for a broadcast dy");

  Gradients scaled = subject.claims;
  for (size_t i = 0; i < subject.inputs.size(); ++i) {
    for (double& claim : scaled[i]) claim *= kDyScale;
  }
  require_same(subject, scaled, kDyScale * dy, {}, "for a large dy of the other sign");

  require_same(subject, subject.claims, dy, {.calls_twice = true}, "when f runs twice before backward");

  Gradients of_equal_rows;
  try {
    of_equal_rows = subject.gradients(subject.inputs, dy, {.of_inputs = repeated});
  } catch (const std::exception&) {
    return;  // they lie outside f's domain
  }
  require_same(subject, of_equal_rows, dy, {.of_inputs = broadcast}, "for broadcast inputs");
}

CheckResult check_all(Subject& subject) {
  CheckResult result;
  int64_t elements = 0, measured = 0;
  bool cancelled = false;
  std::string doubt, ignored;
  for (size_t i = 0; i < subject.inputs.size(); ++i) {
    const InputCheck input(subject, i);
    elements += subject.inputs[i].numel();
    measured += input.measured;
    cancelled = cancelled || input.cancelled;
    result.worst = std::max(result.worst, input.worst);
    if (doubt.empty()) doubt = input.doubt;
    if (input.measured > 0 || input.cancelled || !doubt.empty()) continue;

    const std::string nothing = "nothing was measured of " + subject.names[i];
    if (largest_of(subject.claims[i]) > 0) {
      doubt = nothing + ": every step is lost in the rounding of the output";
    }
    if (subject.reads_original(i)) {
      doubt =
          nothing + ": f uses the tensor outside. Use the arguments a[i], and capture a module by reference";
    }
    ignored += text(". Nothing follows from ", subject.names[i]);
  }
  if (!doubt.empty()) throw Failure(doubt);
  if (measured == 0 && !cancelled) {
    throw Failure(
        "nothing was measured: f ignores its arguments, is flat here, or loses every step in rounding");
  }
  if (measured == 0) subject.largest_effect = 1;  // the claims are only rounding, and no measure of size
  check_uses(subject);
  if (measured == 0) {
    return {0,
            "the gradient is zero everywhere, as backward says. If f ends in a sum, leave that out to learn "
            "more"};
  }

  const char* rest = measured < elements ? ", and the rest are zero or too small to measure" : "";
  result.message = text(measured, " of ", elements, " elements agree with finite differences", rest, ignored);
  return result;
}

}  // namespace

Tensor stop_gradient(const Tensor& x) {
  HeldConstants* held = HeldConstants::current;
  if (held == nullptr) return x.detach();
  if (held->next == held->values.size()) held->values.push_back(x.detach());
  return held->values[held->next++];
}

CheckResult detail::gradcheck_with(const NamedTensors& members, const TensorFunction& f, Args inputs,
                                   const CheckOptions& options) {
  if (!(options.step > 0 && options.step < 0.1 && options.tolerance > 0 && options.max_elements > 0)) {
    throw Error("gradcheck: step must be between 0 and 0.1, and tolerance and max_elements above 0");
  }
  CheckResult result;
  try {
    if (!will_record({parameter(zeros({}))})) {
      throw Failure("nothing was measured: gradcheck runs under NoGrad");
    }
    Subject subject(f, inputs, members, options);
    result = check_all(subject);
  } catch (const Failure& failure) {
    result = {failure.excess, failure.what()};
  } catch (const ShapeError& error) {
    if (std::string(error.what()).find("float32") == std::string::npos) throw;
    result = {INFINITY, text("the check runs in float64, and f holds something in float32. ",
                             "If that is a module, use gradcheck(module, f, inputs). ", error.what())};
  }
  result.message += text(" (seed ", options.seed, ')');
  return result;
}

CheckResult gradcheck(const TensorFunction& f, Args inputs, const CheckOptions& options) {
  return gradcheck_with(NamedTensors(), f, inputs, options);
}

}  // namespace fg
