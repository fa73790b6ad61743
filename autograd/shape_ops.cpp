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

}  // namespace fg
