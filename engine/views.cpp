#include <optional>

#include "engine/kernels.h"

namespace fg::kernels {
namespace {

// Going outwards, x is a series of evenly spaced runs. A view exists if the new axes cut each run exactly.
std::optional<Shape> strides_for(const Tensor& x, const Shape& shape) {
  Shape strides = shape;
  int old_axis = x.rank();
  int64_t run = 1, stride = 1;  // what is left of the current run: its length and spacing
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    while (run % shape[axis] != 0) {
      --old_axis;
      if (x.size(old_axis) == 1) continue;
      if (run == 1) stride = x.stride(old_axis);
      if (x.stride(old_axis) != run * stride) return std::nullopt;
      run *= x.size(old_axis);
    }
    strides[axis] = stride;
    stride *= shape[axis];
    run /= shape[axis];
  }
  return strides;
}

}  // namespace

Tensor transpose(const Tensor& x, int axis_a, int axis_b) {
  for (const int axis : {axis_a, axis_b}) checked_axis("transpose", x, axis);
  // <lab 1 transpose>
  const auto swapped = [&](const Shape& s) {
    return s.with(axis_a, s[s.axis(axis_b)]).with(axis_b, s[s.axis(axis_a)]);
  };
  return x.view(swapped(x.shape()), swapped(x.strides()));
  // </lab>
}

Tensor slice(const Tensor& x, int axis, int64_t start, int64_t length) {
  checked_axis("slice", x, axis);
  if (start < 0 || length < 0 || length > x.size(axis) - start) {
    throw ShapeError("slice: ", length, " elements from ", start, " do not lie within axis ", axis, " of ",
                     x.shape());
  }
  // <lab 1 slice>
  const Shape shape = x.shape().with(axis, length);
  return x.view(shape, x.strides(), shape.numel() == 0 ? 0 : start * x.stride(axis));
  // </lab>
}

Tensor expand(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x.detach();
  if (broadcast_shapes("expand", x.shape(), shape) != shape) {
    throw ShapeError("expand: ", x.shape(), " cannot be broadcast to ", shape);
  }
  // <lab 1 expand>
  Shape strides = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int old_axis = axis - (shape.rank() - x.rank());
    strides[axis] = old_axis < 0 || x.size(old_axis) == 1 ? 0 : x.stride(old_axis);
  }
  return x.view(shape, strides);
  // </lab>
}

Tensor reshape(const Tensor& x, Shape shape) {
  const Shape asked = shape;
  if (const auto* open = std::find(asked.begin(), asked.end(), -1); open != asked.end()) {
    const auto axis = static_cast<int>(open - asked.begin());
    shape[axis] = x.numel() / std::max<int64_t>(shape.with(axis, 1).numel(), 1);
  }
  if (shape.numel() != x.numel()) {
    throw ShapeError("reshape: the ", x.numel(), " elements of ", x.shape(), " do not make ", asked);
  }
  if (!x.is_contiguous()) {
    if (const auto strides = strides_for(x, shape)) return x.view(shape, *strides);
  }
  return contiguous(x).view(shape, contiguous_strides(shape));
}

Tensor as_rows(const Tensor& x) {
  const int64_t width = x.size(-1);
  return reshape(x, {x.shape().first(x.rank() - 1).numel(), width});
}

Tensor channels_last(const Tensor& x) {
  Tensor moved = x;
  for (int axis = 1; axis + 1 < x.rank(); ++axis) moved = transpose(moved, axis, axis + 1);
  return moved;
}

Tensor as_pixels(const Tensor& images) { return contiguous_rows(channels_last(images)); }

Tensor as_images(const Tensor& pixels, const Shape& shape) {
  Shape strides = contiguous_strides(shape.with(1, 1));
  for (int axis = 0; axis < shape.rank(); ++axis) strides[axis] = axis == 1 ? 1 : strides[axis] * shape[1];
  return pixels.view(shape, strides);
}

}  // namespace fg::kernels
