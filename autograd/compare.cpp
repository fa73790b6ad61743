// Comparisons of two tensors, and of a function on two devices.
#include <cmath>
#include <iomanip>

#include "autograd/gradcheck.h"
#include "autograd/ops.h"
#include "engine/random.h"

namespace fg {
namespace {

struct Differentiated {
  std::vector<Tensor> inputs, gradients;
  Tensor output;
};

// f, and the gradients of <w, f>. Dropout and the random w are the same in every type and on every device.
Differentiated differentiate(const TensorFunction& f, Args inputs, Options run_as, uint64_t seed) {
  Differentiated run;
  for (const Tensor& input : inputs) {
    run.inputs.push_back(input.dtype() == DType::int64 ? input.to(run_as.device)
                                                       : parameter(input.to(run_as)));
  }
  const RandomScope of_dropout(seed);
  run.output = f(run.inputs);
  const RandomScope of_w(seed, /*batch=*/1);
  const Tensor w = normal(run.output.shape(), {DType::float32, Device::reference}).to(run.output.options());
  if (run.output.requires_grad()) backward(sum(run.output * w));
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
  const auto is_lone = [](const Tensor& x) { return x.numel() == 1 && x.dtype() != DType::int64; };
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

// How many times `allowed` the two numbers are apart.
double excess(double a, double b, double allowed) {
  if (!std::isfinite(a - b)) return INFINITY;
  return a == b ? 0 : std::abs(a - b) / allowed;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const CheckResult& result) {
  return out << (result ? "passed" : "FAILED") << (result.message.empty() ? "" : ": ") << result.message;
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
    return {INFINITY, text("the shape is ", actual.shape(), " where ", expected.shape(), " is expected")};
  }
  const std::vector<double> ours = actual.values(), theirs = expected.values();
  double allowed = 0;
  for (const double value : theirs) allowed = std::max(allowed, tolerance * std::abs(value));
  CheckResult result;
  for (int64_t i = 0; i < std::ssize(ours); ++i) {
    const double error = excess(ours[i], theirs[i], allowed);
    if (error <= result.worst) continue;
    result = {error, text(std::setprecision(9), "element ", actual.shape().position_of(i), " is ", ours[i],
                          " where ", theirs[i], " is expected")};
  }
  return result;
}

}  // namespace fg
