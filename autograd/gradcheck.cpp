#include "autograd/gradcheck.h"

#include <cmath>
#include <iomanip>
#include <limits>

#include "autograd/ops.h"
#include "engine/random.h"

namespace fg {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Shape position_of(int64_t index, const Shape& shape) {
  Shape position = shape;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    position[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return position;
}

double largest_magnitude(const std::vector<double>& values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

// How many times `allowed` the two numbers are apart.
double excess(double a, double b, double allowed) {
  if (!std::isfinite(a - b)) return kInfinity;
  return a == b ? 0 : std::abs(a - b) / allowed;
}

// While one lives, the first run of f notes what passes through stop_gradient, and later runs get that back.
struct HeldConstants {
  static inline thread_local HeldConstants* current = nullptr;
  std::vector<Tensor> values;
  size_t next = 0;
  Scoped<HeldConstants*> in_use{current, this};
};

// Every run of f draws the same dropout masks.
Tensor evaluate(const TensorFunction& f, Args inputs, uint64_t seed) {
  const RandomScope scope(seed);
  if (HeldConstants::current != nullptr) HeldConstants::current->next = 0;
  return f(inputs);
}

// The w of <w, f(x)>: the same numbers in every type and on every device.
Tensor projection_for(const Tensor& output, uint64_t seed) {
  const RandomScope scope(seed, /*batch=*/1);
  return normal(output.shape(), {DType::float32, Device::reference}).to(output.options());
}

struct Differentiated {
  std::vector<Tensor> inputs, gradients;
  Tensor output;
};

Differentiated differentiate(const TensorFunction& f, Args inputs, Options run_as, uint64_t seed) {
  Differentiated run;
  for (const Tensor& input : inputs) run.inputs.push_back(parameter(input.to(run_as)));
  run.output = evaluate(f, run.inputs, seed);
  if (run.output.requires_grad()) backward(sum(run.output * projection_for(run.output, seed)));
  for (const Tensor& input : run.inputs) {
    run.gradients.push_back(grad(input).defined() ? grad(input) : zeros(input.shape(), run_as));
  }
  return run;
}

// A gradient of one element is a sum that may cancel by chance, and has no fellows to be judged by.
// So it gets some: its values under further projections.
Differentiated differentiate_repeating_lone_numbers(const TensorFunction& f, Args inputs, Options run_as,
                                                    uint64_t seed) {
  Differentiated run = differentiate(f, inputs, run_as, seed);
  const auto is_lone = [](const Tensor& x) { return x.numel() == 1; };
  for (uint64_t draw = 1; draw < 4 && std::any_of(inputs.begin(), inputs.end(), is_lone); ++draw) {
    const Grads further = differentiate(f, inputs, run_as, seed + draw).gradients;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (is_lone(inputs[i])) {
        run.gradients[i] = concat({reshape(run.gradients[i], {-1}), reshape(further[i], {1})}, 0);
      }
    }
  }
  return run;
}

struct Slope {
  double value = 0;
  double rounding = 0;  // what float64's own error can add to it
};

// The slope of <w, f(inputs)> along element `index` of input `which`.
Slope central_difference(const TensorFunction& f, std::vector<Tensor> inputs, size_t which, int64_t index,
                         const std::vector<double>& w, const CheckOptions& options) {
  const NoGrad no_grad;
  std::vector<double> above, below;  // f's values with that element a step up, and a step down
  Slope slope;
  // <lab 3 difference>
  const Tensor original = inputs[which];
  const auto output_at = [&](double shift) {
    std::vector<double> values = original.values();
    values[index] += shift;
    inputs[which] = from_values(original.shape(), values, original.options());
    return evaluate(f, inputs, options.seed).values();
  };
  above = output_at(options.step);
  below = output_at(-options.step);
  for (size_t i = 0; i < w.size(); ++i) slope.value += w[i] * (above[i] - below[i]) / (2 * options.step);
  // </lab>
  for (size_t i = 0; i < w.size(); ++i) {
    if (above.at(i) == below.at(i)) continue;
    slope.rounding += 16 * std::numeric_limits<double>::epsilon() * std::abs(w[i] * above[i]) / options.step;
  }
  return slope;
}

}  // namespace

Tensor stop_gradient(const Tensor& x) {
  HeldConstants* held = HeldConstants::current;
  if (held == nullptr) return x.detach();
  if (held->next == held->values.size()) held->values.push_back(x.detach());
  return held->values[held->next++];
}

std::ostream& operator<<(std::ostream& out, const CheckResult& result) {
  return out << (result ? "passed" : "FAILED") << (result.message.empty() ? "" : ": ") << result.message;
}

CheckResult gradcheck(const TensorFunction& f, Args inputs, const CheckOptions& options) {
  if (inputs.empty() || options.max_elements < 1) throw Error("gradcheck: there is nothing to check");
  HeldConstants held;
  const Differentiated run = differentiate(f, inputs, {DType::float64, inputs[0].device()}, options.seed);
  const std::vector<double> w = projection_for(run.output, options.seed).values();

  CheckResult result;
  for (size_t which = 0; which < inputs.size(); ++which) {
    const std::vector<double> analytic = run.gradients[which].values();
    const double least_scale =
        largest_magnitude(analytic) / 100;  // an element near 0 is judged by its fellows
    std::vector<int64_t> sample =
        shuffled_order(std::ssize(analytic), options.seed, static_cast<int64_t>(which));
    sample.resize(std::min(std::ssize(sample), options.max_elements));
    for (const int64_t index : sample) {
      const Slope numeric = central_difference(f, run.inputs, which, index, w, options);
      const double allowed =
          options.tolerance * std::max(std::abs(numeric.value), least_scale) + numeric.rounding;
      const double error = excess(analytic[index], numeric.value, allowed);
      if (error <= result.worst) continue;
      result = {error, text(std::setprecision(10), "at element ", position_of(index, inputs[which].shape()),
                            " of input ", which, ", backward gives ", analytic[index],
                            " and finite differences give ", numeric.value, " (seed ", options.seed, ")")};
    }
  }
  return result;
}

CheckResult matches_reference(const TensorFunction& f, Args inputs, Options run_as, uint64_t seed) {
  const Options exact{DType::float64, Device::reference};
  const Differentiated actual = differentiate_repeating_lone_numbers(f, inputs, run_as, seed);
  const Differentiated expected = differentiate_repeating_lone_numbers(f, actual.inputs, exact, seed);
  const double tolerance = run_as.dtype == DType::float32 ? 2e-5 : 1e-11;

  CheckResult result;
  const auto check = [&](const std::string& what, const Tensor& ours, const Tensor& reference) {
    const CheckResult one = compare(ours, reference, tolerance);
    if (one.worst <= result.worst) return;
    result = {one.worst,
              text(what, ", ", run_as.dtype, " on ", run_as.device, ": ", one.message, " (seed ", seed, ")")};
  };
  check("the output", actual.output, expected.output);
  for (size_t i = 0; i < inputs.size(); ++i) {
    check(text("the gradient of input ", i), actual.gradients[i], expected.gradients[i]);
  }
  return result;
}

CheckResult compare(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.shape() != expected.shape()) {
    return {kInfinity, text("the shape is ", actual.shape(), " where ", expected.shape(), " is expected")};
  }
  const std::vector<double> ours = actual.values(), theirs = expected.values();
  const double allowed = tolerance * largest_magnitude(theirs);
  CheckResult result;
  for (int64_t i = 0; i < std::ssize(ours); ++i) {
    const double error = excess(ours[i], theirs[i], allowed);
    if (error <= result.worst) continue;
    result = {error, text(std::setprecision(9), "element ", position_of(i, actual.shape()), " is ", ours[i],
                          " where ", theirs[i], " is expected")};
  }
  return result;
}

}  // namespace fg
