// Ops that could be composed of smaller ones, but would then pass over memory many times.
#include "autograd/ops.h"
#include "engine/kernels.h"
#include "engine/profile.h"
#include "engine/random.h"

namespace fg {

using kernels::contiguous;
using kernels::contiguous_rows;

// Of each row of x [rows, n].
FG_KERNEL(softmax, const Tensor& x, Tensor& y);
FG_KERNEL(softmax_backward, const Tensor& y, const Tensor& dy, Tensor& dx);
FG_KERNEL(log_softmax, const Tensor& x, Tensor& y);

// For one row:
//   y_i  = exp(x_i - m) / sum_j exp(x_j - m)    m = max_j x_j cancels out, and keeps exp finite
//   dx_i = y_i (dy_i - sum_j dy_j y_j)          because dy_j/dx_i = y_j ([i = j] - y_i)
// The backward pass reads only y, so x can be freed.
Tensor softmax(const Tensor& x, int axis) {
  kernels::require_alike("softmax", {x});
  if (kernels::checked_axis("softmax", x, axis) != x.rank() - 1) {
    return transpose(softmax(transpose(x, axis, -1)), axis, -1);
  }
  const Tensor rows = contiguous_rows(x);
  Tensor y(rows.shape(), x.options());
  dispatch::softmax(rows, y);
  return record("softmax", kernels::reshape(y, x.shape()), {x}, [y](const Tensor& dy) {
    Tensor dx(y.shape(), y.options());
    dispatch::softmax_backward(y, contiguous_rows(dy), dx);
    return Grads{kernels::reshape(dx, dy.shape())};
  });
}

Tensor softmax(const Tensor& x) { return softmax(x, -1); }

// For one row, with its largest element m:
//   y_i = (x_i - m) - ln sum_j exp(x_j - m)        dx_i = dy_i - exp(y_i) sum_j dy_j
// Unlike log(softmax(x)), it stays finite where a probability rounds to 0.
Tensor log_softmax(const Tensor& x, int axis) {
  kernels::require_alike("log_softmax", {x});
  if (kernels::checked_axis("log_softmax", x, axis) != x.rank() - 1) {
    return transpose(log_softmax(transpose(x, axis, -1)), axis, -1);
  }
  const Tensor y(x.shape(), x.options());
  Tensor rows_of_y = kernels::as_rows(y);
  dispatch::log_softmax(contiguous_rows(x), rows_of_y);
  return record("log_softmax", y, {x}, [y](const Tensor& dy) { return Grads{dy - exp(y) * sum(dy, -1)}; });
}

// Of each row of x [rows, n]. `stats` [rows, 2] holds the mean and 1 / sqrt(variance + epsilon).
FG_KERNEL(layer_norm, const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon, Tensor& y,
          Tensor& stats);
FG_KERNEL(layer_norm_backward, const Tensor& x, const Tensor& weight, const Tensor& stats, const Tensor& dy,
          Tensor& dx, Tensor& dweight, Tensor& dbias);

// For one row, with r = 1 / sqrt(variance + epsilon):
//   xhat = (x - mean) r        y = xhat * weight + bias
// Each x_i moves xhat directly, through the mean, and through the variance. With g = dy * weight:
//   dx = r (g - mean(g) - xhat mean(g xhat))
// Over all rows, dweight = sum dy * xhat and dbias = sum dy.
Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon) {
  kernels::require_alike("layer_norm", {x, weight, bias});
  kernels::checked_axis("layer_norm", x, -1);
  if (weight.shape() != Shape{x.size(-1)} || bias.shape() != weight.shape()) {
    throw ShapeError("layer_norm: input ", x.shape(), " needs a weight and a bias of [", x.size(-1),
                     "], not ", weight.shape(), " and ", bias.shape());
  }
  if (!(epsilon >= 0)) throw Error("layer_norm: epsilon must not be negative, and is ", epsilon);
  const Tensor rows = contiguous_rows(x), gain = contiguous(weight);
  Tensor y(rows.shape(), x.options()), stats({rows.size(0), 2}, x.options());
  dispatch::layer_norm(rows, gain, contiguous(bias), epsilon, y, stats);
  return record("layer_norm", kernels::reshape(y, x.shape()), {x, weight, bias},
                [rows, gain, stats](const Tensor& dy) {
                  Tensor dx(rows.shape(), dy.options()), dweight(gain.shape(), dy.options()),
                      dbias(gain.shape(), dy.options());
                  dispatch::layer_norm_backward(rows, gain, stats, contiguous_rows(dy), dx, dweight, dbias);
                  return Grads{kernels::reshape(dx, dy.shape()), dweight, dbias};
                });
}

// Unless `saved` is null, it gets what this device's backward pass needs. M and D are not 0.
// The backward pass also writes dS into `dscores` [B H, N, M], if that is defined.
FG_KERNEL(attention, const AttentionInputs& in, Tensor* saved, Tensor& y);
FG_KERNEL(attention_backward, const AttentionInputs& in, const Tensor& saved, const Tensor& y,
          const Tensor& dy, Tensor& dscores, Tensor& dq, Tensor& dk, Tensor& dv);

// For one head of width d, with dropout's factors in `keep`:
//   S = Q K^T        P = softmax(S / sqrt d + mask)        Y = (P * keep) V
// Backward is the rule for a product, then for softmax, then for a product again:
//   dV = (P * keep)^T dY        dP = (dY V^T) * keep        dS from dP as in softmax, over sqrt d
//   dQ = dS K                   dK = dS^T Q                 dmask = dS sqrt d
// A causal mask sets S to minus infinity above the diagonal. P is 0 there, and so is dS.
Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options) {
  kernels::require_alike("attention", {q, k, v, options.mask.defined() ? options.mask : q});
  if (q.rank() != 3 || k.rank() != 3 || v.shape() != k.shape() ||
      q.shape().with(1, 0) != k.shape().with(1, 0)) {
    throw ShapeError("attention: q ", q.shape(), ", k ", k.shape(), " and v ", v.shape(),
                     " must be [B, N, D], [B, M, D] and [B, M, D]");
  }
  if (options.heads < 1 || q.size(2) % options.heads != 0) {
    throw ShapeError("attention: a width of ", q.size(2), " cannot be shared among ", options.heads,
                     " heads");
  }
  if (!(options.dropout >= 0 && options.dropout < 1)) {
    throw Error("attention: dropout must be at least 0 and less than 1, not ", options.dropout);
  }
  const Tensor& mask = options.mask;
  const Shape scores{q.size(0), options.heads, q.size(1), k.size(1)};
  if (mask.defined() && broadcast_shapes("attention's mask", mask.shape(), scores) != scores) {
    throw ShapeError("attention: the mask ", mask.shape(), " must broadcast to [B, heads, N, M], which is ",
                     scores);
  }
  const RandomKey key = options.dropout > 0 ? next_random_key() : RandomKey{};
  const std::vector inputs = {q, k, v, mask};
  if (q.numel() == 0 || k.numel() == 0) {  // a sum over no keys is 0
    return record("attention", zeros(q.shape(), q.options()), inputs, [inputs](const Tensor&) {
      Grads grads;
      for (const Tensor& x : inputs) grads.push_back(x.defined() ? zeros(x.shape(), x.options()) : x);
      return grads;
    });
  }

  const AttentionInputs in{q,
                           k,
                           v,
                           options.heads,
                           options.causal,
                           fn::Drop(options.dropout),
                           key,
                           mask.defined() ? kernels::expand(mask, scores) : mask};
  Tensor saved, y(q.shape(), q.options());
  const double flops = 4.0 * static_cast<double>(q.numel() * k.size(1));
  const double bytes = bytes_of(q) + bytes_of(k) + bytes_of(v);
  count_work("attention", flops, bytes);
  dispatch::attention(in, will_record(inputs) ? &saved : nullptr, y);
  return record("attention", y, inputs, [=](const Tensor& dy) {
    Tensor dq(y.shape(), y.options()), dk(in.k.shape(), y.options()), dv(in.k.shape(), y.options());
    Tensor ds;
    if (mask.requires_grad()) ds = Tensor({scores[0] * scores[1], scores[2], scores[3]}, y.options());
    count_work("attention_backward", 2 * flops, bytes);
    dispatch::attention_backward(in, saved, y, contiguous(dy), ds, dq, dk, dv);
    if (!ds.defined()) return Grads{dq, dk, dv, {}};
    return Grads{dq, dk, dv, kernels::sum_to(reshape(ds, scores), mask.shape()) / in.scale()};
  });
}

}  // namespace fg
