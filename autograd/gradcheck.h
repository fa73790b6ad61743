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
  uint64_t seed = 0;  // of the directions, and of any dropout in the function
  // Every element is covered, in groups. Coarse measurements are refined, for each input, at no more than the
  // cost of this many single differences.
  int64_t max_elements = 1024;
  double step = 1e-5;       // the first that is tried, relative to the size of the elements
  double tolerance = 1e-6;  // relative to an element's own gradient
};

// Compares backward() with central differences, in float64 on the device of the inputs. It passes only if
// it has measured the gradient and found it right. Otherwise the message gives the element or the cause.
// Inputs that are int64 reach f as they are.
CheckResult gradcheck(const TensorFunction& f, Args inputs, const CheckOptions& options = {});

namespace detail {

// For the check of a module. f also reads `members`, which are float64 until the check ends.
using NamedTensors = std::map<std::string, Tensor*>;
CheckResult gradcheck_with(const NamedTensors& members, const TensorFunction& f, Args inputs,
                           const CheckOptions& options);

}  // namespace detail

// Compares the value and every gradient of f, run as `run_as`, with float64 on the reference device.
// It allows 2e-5 of each tensor's largest element in float32, and 1e-11 in float64.
// A gradient of one element is taken under four projections, which count as one tensor.
CheckResult matches_reference(const TensorFunction& f, Args inputs, Options run_as, uint64_t seed = 0);

// max |actual - expected| against tolerance * max |expected|. A NaN, or another shape, fails.
CheckResult compare(const Tensor& actual, const Tensor& expected, double tolerance);

}  // namespace fg
