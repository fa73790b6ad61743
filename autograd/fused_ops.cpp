// Ops that could be composed of smaller ones, but would then pass over memory many times.
#include "autograd/ops.h"
#include "engine/kernels.h"
#include "engine/random.h"

namespace fg {

using kernels::contiguous;
using kernels::contiguous_rows;

// For one row:
//   y_i  = exp(x_i - m) / sum_j exp(x_j - m)    m = max_j x_j cancels out, and keeps exp finite
//   dx_i = y_i (dy_i - sum_j dy_j y_j)          because dy_j/dx_i = y_j ([i = j] - y_i)
// The backward pass reads only y, so x can be freed.
Tensor softmax(const Tensor& x) {
  const Tensor rows = contiguous_rows(x);
  Tensor y(rows.shape(), x.options());
  backend(x).softmax(rows, y);
  return record("softmax", kernels::reshape(y, x.shape()), {x}, [y](const Tensor& dy) {
    Tensor dx(y.shape(), y.options());
    backend(y).softmax_backward(y, contiguous_rows(dy), dx);
    return Grads{kernels::reshape(dx, dy.shape())};
  });
}

// For one row, with r = 1 / sqrt(variance + epsilon):
//   xhat = (x - mean) r        y = xhat * weight + bias
// Each x_i moves xhat directly, through the mean, and through the variance. With g = dy * weight:
//   dx = r (g - mean(g) - xhat mean(g xhat))
// Over all rows, dweight = sum dy * xhat and dbias = sum dy.
Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon) {
  kernels::require_alike("layer_norm", {x, weight, bias});
  if (weight.shape() != Shape{x.size(-1)} || bias.shape() != weight.shape()) {
    throw ShapeError("layer_norm: input ", x.shape(), " needs a weight and a bias of [", x.size(-1),
                     "], not ", weight.shape(), " and ", bias.shape());
  }
  if (!(epsilon >= 0)) throw Error("layer_norm: epsilon must not be negative, and is ", epsilon);
  const Tensor rows = contiguous_rows(x), gain = contiguous(weight);
  Tensor y(rows.shape(), x.options()), stats({rows.size(0), 2}, x.options());
  backend(x).layer_norm(rows, gain, contiguous(bias), epsilon, y, stats);
  return record("layer_norm", kernels::reshape(y, x.shape()), {x, weight, bias},
                [rows, gain, stats](const Tensor& dy) {
                  Tensor dx(rows.shape(), dy.options()), dweight(gain.shape(), dy.options()),
                      dbias(gain.shape(), dy.options());
                  backend(dy).layer_norm_backward(rows, gain, stats, contiguous_rows(dy), dx, dweight, dbias);
                  return Grads{kernels::reshape(dx, dy.shape()), dweight, dbias};
                });
}

// For one row of length n:
//   y = x / n        dx = (dy - s <dy, y>) / n        s = dn/dx, which is y for L2 and sign(y) for L1
// At the floor n is a constant, and s is 0.
Tensor normalize(const Tensor& x, int p, double floor) {
  if (p != 1 && p != 2) throw Error("normalize: p must be 1 or 2, not ", p);
  const Norm norm{p, floor};
  const Tensor rows = contiguous_rows(x);
  Tensor y(rows.shape(), x.options()), lengths({rows.size(0)}, x.options());
  backend(x).normalize(norm, rows, y, lengths);
  return record("normalize", kernels::reshape(y, x.shape()), {x}, [norm, y, lengths](const Tensor& dy) {
    Tensor dx(y.shape(), y.options());
    backend(y).normalize_backward(norm, y, lengths, contiguous_rows(dy), dx);
    return Grads{kernels::reshape(dx, dy.shape())};
  });
}

// For one head of width d, with dropout's factors in `keep`:
//   S = Q K^T        P = softmax(S / sqrt d)        Y = (P * keep) V
// Backward is the rule for a product, then for softmax, then for a product again:
//   dV = (P * keep)^T dY        dP = (dY V^T) * keep        dS from dP as in softmax, over sqrt d
//   dQ = dS K                   dK = dS^T Q
// A causal mask sets S to minus infinity above the diagonal. P is 0 there, and so is dS.
Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options) {
  kernels::require_alike("attention", {q, k, v});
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
  const RandomKey key = options.dropout > 0 ? next_random_key() : RandomKey{};
  if (q.numel() == 0 || k.numel() == 0) {  // a sum over no keys is 0
    return record(
        "attention", zeros(q.shape(), q.options()), {q, k, v}, [keys = k.shape()](const Tensor& dy) {
          return Grads{zeros(dy.shape(), dy.options()), zeros(keys, dy.options()), zeros(keys, dy.options())};
        });
  }

  const AttentionInputs in{q, k, v, options.heads, options.causal, fn::Drop(options.dropout), key};
  Tensor saved, y(q.shape(), q.options());
  backend(q).attention(in, will_record({q, k, v}) ? &saved : nullptr, y);
  return record("attention", y, {q, k, v}, [in, saved, y](const Tensor& dy) {
    Tensor dq(y.shape(), y.options()), dk(in.k.shape(), y.options()), dv(in.k.shape(), y.options());
    backend(y).attention_backward(in, saved, y, contiguous(dy), dq, dk, dv);
    return Grads{dq, dk, dv};
  });
}

}  // namespace fg
