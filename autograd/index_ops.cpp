#include "autograd/ops.h"
#include "engine/kernels.h"

namespace fg {
namespace {

void require_exact_indices(const char* op, int64_t count) {
  if (count > 1 << 24) {
    throw ShapeError(op, ": float32 holds indices exactly up to 2^24, and these go to ", count);
  }
}

}  // namespace

// out [n, w] = table [rows, w] at indices [n], and its reverse, which adds to the table.
// gather throws bad_index, at once or from the next synchronize.
FG_KERNEL(gather, const Tensor& table, const Tensor& indices, Tensor& out);
FG_KERNEL(scatter_add, const Tensor& values, const Tensor& indices, Tensor& table);

// y[i] = table[indices[i]]        dtable[r] = the sum of dy[i] over all i with indices[i] = r
Tensor gather(const Tensor& table, const Tensor& indices) {
  kernels::require_alike("gather", {table, indices});
  require_exact_indices("gather", table.size(0));
  const Shape row = table.shape().from(1), flat{table.size(0), row.numel()},
              picked{indices.numel(), row.numel()};
  Shape shape = indices.shape();
  for (const int64_t size : row) shape.push_back(size);

  const Tensor index = kernels::contiguous(indices);
  Tensor y(picked, table.options());
  dispatch::gather(kernels::reshape(kernels::contiguous(table), flat), index, y);
  return record("gather", kernels::reshape(y, shape), {table, index},
                [=, whole = table.shape()](const Tensor& dy) {
                  Tensor dtable = zeros(flat, dy.options());
                  dispatch::scatter_add(kernels::reshape(kernels::contiguous(dy), picked), index, dtable);
                  return Grads{kernels::reshape(dtable, whole), {}};
                });
}

// indices [rows, k] of the best elements of x [rows, n], in the order of Ranked.
FG_KERNEL(top_k, const Tensor& x, Tensor& indices);

Tensor top_k(const Tensor& x, int64_t k) {
  require_exact_indices("top_k", x.size(-1));
  if (k < 1 || k > x.size(-1)) {
    throw ShapeError("top_k: cannot take ", k, " from the last axis of ", x.shape());
  }
  const Tensor rows = kernels::contiguous_rows(x);
  Tensor indices({rows.size(0), k}, x.options());
  dispatch::top_k(rows, indices);
  return kernels::reshape(indices, x.shape().with(-1, k));
}

}  // namespace fg
