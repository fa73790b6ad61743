// Views: a new shape and strides over the same elements.
// Like everything in `kernels`, they ignore the tape. autograd/ops.h has the differentiable ones.
#pragma once

#include "engine/tensor.h"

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
