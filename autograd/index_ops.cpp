#include <numeric>

#include "autograd/node.h"
#include "autograd/ops.h"
#include "engine/kernels.h"
#include "engine/random.h"

namespace fg {

// indices [rows, k] of the first k elements of x [rows, n] in this order.
FG_KERNEL(top_k, Order order, const Tensor& x, Tensor& indices);

namespace {

// y[i] = x[indices[i]]        dx[r] = the sum of dy[i] over all i with indices[i] = r
// If x has a gradient already, as a tied table of words does, those few elements are added straight to it.
Tensor take(const char* op, const Tensor& x, const Tensor& indices, int axis) {
  const auto backward = [indices, axis, shape = x.shape(), origin = x.origin()](const Tensor& dy) {
    const auto add_to = [&](const Tensor& total) { kernels::scatter_add(total, indices, dy, axis); };
    if (origin.node->receive_in_place(origin.output, add_to)) return Grads(2);
    const Tensor dx = zeros(shape, dy.options());
    add_to(dx);
    return Grads{dx, {}};
  };
  return record(op, kernels::take_along(x, indices, axis), {x, indices}, backward);
}

Tensor first_in_order(const char* op, Order order, const Tensor& x, int axis, int64_t k) {
  kernels::checked_axis(op, x, axis);
  if (k < 1 || k > x.size(axis)) {
    throw ShapeError(op, ": cannot take ", k, " from axis ", axis, " of ", x.shape());
  }
  const Tensor axis_last = kernels::transpose(x, axis, -1);
  const Tensor rows = kernels::contiguous_rows(axis_last);
  Tensor indices({rows.size(0), k}, {DType::int64, x.device()});
  dispatch::top_k(order, rows, indices);
  return kernels::contiguous(
      kernels::transpose(kernels::reshape(indices, axis_last.shape().with(-1, k)), axis, -1));
}

// The result is one element of x, so that element gets all the gradient.
Tensor extreme(const char* op, bool largest, const Tensor& x, int axis) {
  const Tensor index = first_in_order(op, {.largest_first = largest, .nan_first = true}, x, axis, 1);
  return take(op, x, index, x.shape().axis(axis));
}

}  // namespace

// Every element of a row has that row's index.
Tensor gather(const Tensor& table, const Tensor& indices) {
  kernels::checked_axis("gather", table, 0);
  kernels::require_indices("gather", indices, table.device(), table.size(0));
  const Shape row = table.shape().from(1);
  const Tensor by_element = expand(reshape(indices, {indices.numel(), 1}), {indices.numel(), row.numel()});
  Shape shape = indices.shape();
  for (const int64_t size : row) shape.push_back(size);
  const Tensor matrix = table.rank() == 2 ? table : reshape(table, {table.size(0), row.numel()});
  return reshape(take("gather", matrix, by_element, 0), shape);
}

Tensor take_along(const Tensor& x, const Tensor& indices, int axis) {
  axis = kernels::checked_axis("take_along", x, axis);
  kernels::require_indices("take_along", indices, x.device(), x.size(axis));
  Tensor part = x;  // that the indices cover
  for (int other = 0; other < x.rank(); ++other) {
    if (indices.rank() != x.rank() || (other != axis && indices.size(other) > x.size(other))) {
      throw ShapeError("take_along: indices ", indices.shape(), " must have as many axes as the input ",
                       x.shape(), ", and be no larger but for axis ", axis);
    }
    if (other != axis && indices.size(other) < x.size(other)) {
      part = slice(part, other, 0, indices.size(other));
    }
  }
  return take("take_along", part, indices, axis);
}

Tensor one_hot(const Tensor& indices, int64_t classes) {
  if (classes < 1) throw ShapeError("one_hot: there must be at least one class, not ", classes);
  kernels::require_indices("one_hot", indices, indices.device(), classes);
  const Tensor column = unsqueeze(indices, -1);
  const Tensor y = zeros(column.shape().with(-1, classes), {DType::float32, indices.device()});
  kernels::scatter_add(y, column, ones(column.shape(), y.options()), indices.rank());
  return y;
}

Tensor top_k(const Tensor& x, int64_t k) {
  return first_in_order("top_k", {.largest_first = true, .nan_first = false}, x, -1, k);
}
Tensor argmax(const Tensor& x, int axis) {
  return first_in_order("argmax", {.largest_first = true, .nan_first = true}, x, axis, 1);
}
Tensor max(const Tensor& x, int axis) { return extreme("max", /*largest=*/true, x, axis); }
Tensor min(const Tensor& x, int axis) { return extreme("min", /*largest=*/false, x, axis); }

// Lay a row's weights end to end, and see which one a uniform point falls in. It runs on the host, which can
// check the weights.
Tensor multinomial(const Tensor& probabilities) {
  kernels::require_alike("multinomial", {probabilities});
  const int64_t n = probabilities.size(kernels::checked_axis("multinomial", probabilities, -1));
  const Shape shape = probabilities.shape().with(-1, 1);
  const RandomKey key = next_random_key();
  std::vector<double> weights = probabilities.values();
  for (const double weight : weights) {
    if (!(weight >= 0)) {
      throw Error("multinomial: a probability is ", weight, ". Take the softmax of logits first.");
    }
  }
  std::vector<int64_t> drawn(shape.numel());
  for (int64_t row = 0; row < shape.numel(); ++row) {
    double* ends = weights.data() + row * n;
    std::partial_sum(ends, ends + n, ends);
    const double total = n > 0 ? ends[n - 1] : 0;
    if (!std::isnormal(total)) {
      throw Error("multinomial: the probabilities of row ", row, " add up to ", total);
    }
    const double point = static_cast<double>(key.bits(row, 0) >> 12) * 0x1p-52 * total;
    drawn[row] = std::upper_bound(ends, ends + n, point) - ends;
  }
  return from_values(shape, drawn, {.device = probabilities.device()});
}

}  // namespace fg
