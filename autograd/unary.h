#pragma once

#include "autograd/tape.h"
#include "engine/kernels.h"

namespace fg {

// y = f(x), element by element        dx = f'(x) dy
// F, in engine/elementwise.h, holds the function and its slope.
template <class F>
Tensor unary(const char* name, const Tensor& x, F f = {}) {
  kernels::require_same_options(name, {x});
  if (!fn::kTakesIntegers<fn::Forward<F>>) kernels::require_alike(name, {x});
  return record(name, kernels::map(fn::Forward<F>{f}, x), {x},
                [f, x](const Tensor& dy) { return Grads{kernels::map(fn::Backward<F>{f}, x, dy)}; });
}

}  // namespace fg
