// Views: a new shape and strides over the same elements.
// Like everything in `kernels`, they ignore the tape. autograd/ops.h has the differentiable ones.
#pragma once

#include "engine/tensor.h"

namespace fg {

// Row-major strides: [2, 3, 4] gives [12, 4, 1].
Shape contiguous_strides(const Shape& shape);

// NumPy's rule: align the last axes, and stretch axes of size 1. `op` names the caller in the error.
Shape broadcast_shapes(const char* op, const Shape& a, const Shape& b);

}  // namespace fg

namespace fg::kernels {

Tensor transpose(const Tensor& x, int axis_a, int axis_b);
Tensor slice(const Tensor& x, int axis, int64_t start, int64_t length);

// Broadcasts: a stretched axis gets stride 0.
Tensor expand(const Tensor& x, const Shape& shape);

// One size may be -1. Copies only if no strides can express the new shape.
Tensor reshape(const Tensor& x, Shape shape);

// [..., n] as [rows, n].
Tensor as_rows(const Tensor& x);

}  // namespace fg::kernels
