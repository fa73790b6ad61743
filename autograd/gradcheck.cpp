// The gradient check. For a random w, backward() claims a gradient of the number g(x) = <w, f(x)>.
// A plain sum would not do: every row of a softmax sums to 1, so a backward pass of zeros would pass.
//
// Its parts are in the folder gradcheck:
//   1. Subject runs f and its backward pass, with the same dropout each time.
//   2. Probe measures the slope of g along one direction, and the error of that measurement.
//   3. InputCheck moves groups of elements at once. It halves a group that disagrees, down to one element.
//   4. check_uses runs the backward pass again, on the kinds of tensors that real use brings.
#include "autograd/gradcheck.h"

#include "autograd/gradcheck/input_check.h"
#include "autograd/gradcheck/uses.h"

namespace fg::checking {
namespace {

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
}  // namespace fg::checking

namespace fg {

Tensor stop_gradient(const Tensor& x) {
  auto* held = checking::HeldConstants::current;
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
      throw checking::Failure("nothing was measured: gradcheck runs under NoGrad");
    }
    checking::Subject subject(f, inputs, members, options);
    result = checking::check_all(subject);
  } catch (const checking::Failure& failure) {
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
