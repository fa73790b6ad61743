// Checks of any differentiable function, yours included:
//   std::cout << gradcheck([](Args a) { return my_op(a[0], a[1]); }, {normal({3, 5}), normal({5})});
#pragma once

#include "autograd/tape.h"

namespace fg {

using Args = const std::vector<Tensor>&;
using TensorFunction = std::function<Tensor(Args)>;

struct CheckResult {
  double worst = 0;     // the largest error, as a multiple of what is allowed
  std::string message;  // where it was, with both numbers and the seed
  explicit operator bool() const { return worst <= 1; }
};

std::ostream& operator<<(std::ostream& out, const CheckResult& result);

struct CheckOptions {
  uint64_t seed = 0;            // of the projection, and of any dropout in the function
  int64_t max_elements = 1024;  // of each input; from a larger one, gradcheck takes a random sample
  double step = 1e-6;
  double tolerance = 1e-5;  // relative
};

// Compares backward() with central differences, in float64 on the device of the inputs.
// It differentiates <w, f(x)> for a random w. A plain sum would not do: every row of a softmax sums to 1, so
// a backward pass that returned zeros would pass.
CheckResult gradcheck(const TensorFunction& f, Args inputs, const CheckOptions& options = {});

// Compares the value and every gradient of f, run as `run_as`, with float64 on the reference device.
// It allows 2e-5 of each tensor's largest element in float32, and 1e-11 in float64.
// A gradient of one element is taken under four projections, which count as one tensor.
CheckResult matches_reference(const TensorFunction& f, Args inputs, Options run_as, uint64_t seed = 0);

// max |actual - expected| against tolerance * max |expected|. A NaN, or another shape, fails.
CheckResult compare(const Tensor& actual, const Tensor& expected, double tolerance);

}  // namespace fg
