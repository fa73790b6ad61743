// These ops only move elements, so each backward pass moves the gradient the other way.
#include <numeric>

#include "autograd/ops.h"
#include "engine/kernels.h"

namespace fg {
namespace {

std::vector<Tensor> pieces_of(const Tensor& x, int axis, const std::vector<int64_t>& sizes) {
  std::vector<Tensor> pieces;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    pieces.push_back(kernels::slice(x, axis, start, size));
    start += size;
  }
  return pieces;
}

Tensor with_new_axis(const char* op, const Tensor& x, int axis) {
  kernels::require_same_options(op, {x});
  const int rank = x.rank() + 1;
  if (rank > kMaxRank) {
    throw ShapeError(op, ": cannot add an axis to ", x.shape(), ". A tensor has at most ", kMaxRank, '.');
  }
  if (axis < -rank || axis >= rank) {
    throw ShapeError(op, ": a new axis of ", x.shape(), " must be from ", -rank, " to ", rank - 1, ", not ",
                     axis);
  }
  if (axis < 0) axis += rank;
  Shape shape = x.shape().first(axis);
  shape.push_back(1);
  for (const int64_t size : x.shape().from(axis)) shape.push_back(size);
  return reshape(x, shape);
}

}  // namespace

Tensor Tensor::to(const Conversion& change) const {
  if (!defined()) throw ShapeError("to: the tensor is undefined");
  const Options options = options_.with(change);
  if (options == options_) return *this;
  return record("to", kernels::convert(*this, options), {*this},
                [before = options_](const Tensor& dy) { return Grads{kernels::convert(dy, before)}; });
}

Tensor Tensor::contiguous() const {
  if (is_contiguous()) return *this;
  return record("contiguous", kernels::clone(*this), {*this}, [](const Tensor& dy) { return Grads{dy}; });
}

Tensor reshape(const Tensor& x, const Shape& shape) {
  return record("reshape", kernels::reshape(x, shape), {x},
                [shape = x.shape()](const Tensor& dy) { return Grads{kernels::reshape(dy, shape)}; });
}

Tensor transpose(const Tensor& x, int axis_a, int axis_b) {
  return record("transpose", kernels::transpose(x, axis_a, axis_b), {x},
                [=](const Tensor& dy) { return Grads{kernels::transpose(dy, axis_a, axis_b)}; });
}

Tensor permute(const Tensor& x, const std::vector<int>& axes) {
  if (std::ssize(axes) != x.rank()) {
    throw ShapeError("permute: ", x.shape(), " needs ", x.rank(), " axes, not ", axes.size());
  }
  Shape shape, strides;
  std::vector<int> inverse(axes.size(), -1);
  for (const int axis : axes) {
    int& place = inverse[kernels::checked_axis("permute", x, axis)];
    if (place >= 0) throw ShapeError("permute: axis ", axis, " of ", x.shape(), " is listed twice");
    place = shape.rank();
    shape.push_back(x.size(axis));
    strides.push_back(x.stride(axis));
  }
  return record("permute", x.view(shape, strides), {x},
                [inverse](const Tensor& dy) { return Grads{permute(dy, inverse)}; });
}

Tensor squeeze(const Tensor& x, int axis) {
  axis = kernels::checked_axis("squeeze", x, axis);
  if (x.size(axis) != 1) return x;
  Shape shape = x.shape().first(axis);
  for (const int64_t size : x.shape().from(axis + 1)) shape.push_back(size);
  return reshape(x, shape);
}

Tensor unsqueeze(const Tensor& x, int axis) { return with_new_axis("unsqueeze", x, axis); }

Tensor expand(const Tensor& x, const Shape& shape) {
  return record("expand", kernels::expand(x, shape), {x},
                [shape = x.shape()](const Tensor& dy) { return Grads{kernels::sum_to(dy, shape)}; });
}

Tensor slice(const Tensor& x, int axis, int64_t start, int64_t length) {
  return record("slice", kernels::slice(x, axis, start, length), {x},
                [=, shape = x.shape()](const Tensor& dy) {
                  const Tensor dx = zeros(shape, dy.options());
                  kernels::copy_into(kernels::slice(dx, axis, start, length), dy);
                  return Grads{dx};
                });
}

std::vector<Tensor> split(const Tensor& x, int axis, const std::vector<int64_t>& sizes) {
  kernels::checked_axis("split", x, axis);
  const int64_t total = std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
  if (total != x.size(axis)) {
    throw ShapeError("split: the sizes add up to ", total, ", but axis ", axis, " of ", x.shape(), " has ",
                     x.size(axis));
  }
  return record_many("split", pieces_of(x, axis, sizes), {x},
                     [axis](const Grads& dys) { return Grads{kernels::concat(dys, axis)}; });
}

Tensor concat(const std::vector<Tensor>& parts, int axis) {
  const Tensor joined = kernels::concat(parts, axis);
  std::vector<int64_t> sizes(parts.size());
  std::transform(parts.begin(), parts.end(), sizes.begin(),
                 [&](const Tensor& part) { return part.size(axis); });
  return record("concat", joined, parts,
                [axis, sizes](const Tensor& dy) { return pieces_of(dy, axis, sizes); });
}

Tensor stack(const std::vector<Tensor>& parts, int axis) {
  if (parts.empty()) throw ShapeError("stack: there is nothing to join");
  std::vector<Tensor> layers;
  for (const Tensor& part : parts) {
    kernels::require_same_options("stack", {parts[0], part});
    if (part.shape() != parts[0].shape()) {
      throw ShapeError("stack: the shapes ", parts[0].shape(), " and ", part.shape(), " must be equal");
    }
    layers.push_back(with_new_axis("stack", part, axis));
  }
  return concat(layers, axis);
}

Tensor pad(const Tensor& x, int axis, int64_t before, int64_t after) {
  const int64_t size = x.size(kernels::checked_axis("pad", x, axis));
  const int64_t kept = size + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
  if (kept < 0) {
    throw ShapeError("pad: cannot cut ", size - kept, " elements from axis ", axis, " of ", x.shape());
  }
  const auto margin = [&](int64_t length) {
    return zeros(x.shape().with(axis, std::max<int64_t>(length, 0)), x.options());
  };
  return concat({margin(before), slice(x, axis, std::max<int64_t>(-before, 0), kept), margin(after)}, axis);
}

}  // namespace fg
