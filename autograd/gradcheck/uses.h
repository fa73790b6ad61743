// The gradient check, part 4: the same gradients in real use, where sum() sends back a broadcast dy and
// transpose() a strided one.
#pragma once

#include "autograd/gradcheck/subject.h"

namespace fg::checking {

// The same values, with the axes in reverse order and every element stored twice.
// Code that ignores strides then reads wrong numbers, but stays within the memory.
inline Tensor strided(const Tensor& x) {
  Shape strides = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) strides[axis] = 2 * x.shape().first(axis).numel();
  const Tensor memory({2 * x.numel()}, x.options());
  for (const int64_t skip : {0, 1}) kernels::copy_into(memory.view(x.shape(), strides, skip), x);
  return memory.view(x.shape(), strides);
}

// The first row in the place of every row, through a stride of 0.
inline Tensor broadcast(const Tensor& x) {
  Shape strides = contiguous_strides(x.shape());
  const auto* rows = std::ranges::find_if(x.shape(), [](int64_t size) { return size > 1; });
  if (rows != x.shape().end()) strides[static_cast<int>(rows - x.shape().begin())] = 0;
  return kernels::clone(x).view(x.shape(), strides);
}

inline Tensor repeated(const Tensor& x) { return kernels::clone(broadcast(x)); }

inline void require_same(Subject& subject, const Gradients& expected, const Tensor& dy, const Use& use,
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

inline void check_uses(Subject& subject) {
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

}  // namespace fg::checking
