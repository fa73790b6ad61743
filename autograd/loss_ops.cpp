#include "autograd/ops.h"
#include "engine/kernels.h"

namespace fg {
namespace {

using kernels::contiguous;
using kernels::contiguous_rows;

void require_targets(const char* op, const Tensor& x, const Tensor& targets) {
  kernels::require_alike(op, {x, targets});
  if (x.shape() != targets.shape()) {
    throw ShapeError(op, ": the input is ", x.shape(), " but the targets are ", targets.shape(),
                     ". Give a target for every element; a class is a row with one 1.");
  }
}

Shape without_last_axis(const Tensor& x) { return x.shape().first(x.shape().axis(-1)); }

// ln(1 + e^x)
Tensor softplus(const Tensor& x) {
  return record("softplus", kernels::map(fn::Forward<fn::Softplus>{}, x), {x},
                [x](const Tensor& dy) { return Grads{kernels::map(fn::Backward<fn::Softplus>{}, x, dy)}; });
}

}  // namespace

// For one row, with p = softmax(z) and w_j = -d loss / d ln p_j (FocalTerm, in engine/formulas.h):
//   dz_k = p_k sum_j w_j - w_k        because d ln p_j / d z_k = [j = k] - p_k
// With all exponents 0, w = y, and this is cross-entropy's familiar p - y.
Tensor focal_loss(const Tensor& logits, const Tensor& targets, const Tensor& exponents) {
  require_targets("focal_loss", logits, targets);
  kernels::require_alike("focal_loss", {logits, exponents});
  if (exponents.shape() != Shape{logits.size(-1)}) {
    throw ShapeError("focal_loss: logits ", logits.shape(), " need one exponent a class, not ",
                     exponents.shape());
  }
  const Tensor z = contiguous_rows(logits), y = contiguous_rows(targets), g = contiguous(exponents);
  Tensor loss(without_last_axis(logits), z.options());
  backend(z).focal_loss(z, y, g, loss);
  return record("focal_loss", loss, {logits, y, g}, [z, y, g, shape = logits.shape()](const Tensor& dloss) {
    Tensor dz(z.shape(), z.options());
    backend(z).focal_loss_backward(z, y, g, contiguous(dloss), dz);
    return Grads{kernels::reshape(dz, shape), {}, {}};
  });
}

Tensor cross_entropy(const Tensor& logits, const Tensor& targets) {
  require_targets("cross_entropy", logits, targets);
  return focal_loss(logits, targets, zeros({logits.size(-1)}, logits.options()));
}

// -ln sigmoid(z) = softplus(-z) and -ln(1 - sigmoid(z)) = softplus(z).
// Neither rounds a probability to 0 first.
Tensor binary_cross_entropy(const Tensor& logits, const Tensor& targets) {
  require_targets("binary_cross_entropy", logits, targets);
  const Tensor y = targets.detach();
  return y * softplus(-logits) + (1 - y) * softplus(logits);
}

// dx_j = weight * sign(x_j - y_j), with sign(0) = 0
Tensor l1_loss(const Tensor& x, const Tensor& targets, const Tensor& weights) {
  require_targets("l1_loss", x, targets);
  kernels::require_alike("l1_loss", {x, weights});
  if (weights.shape() != without_last_axis(x)) {
    throw ShapeError("l1_loss: input ", x.shape(), " needs one weight a row, not ", weights.shape());
  }
  const Tensor rows = contiguous_rows(x), y = contiguous_rows(targets), w = contiguous(weights);
  Tensor loss(w.shape(), x.options());
  backend(x).l1_loss(rows, y, w, loss);
  return record("l1_loss", loss, {x, y, w}, [rows, y, w, shape = x.shape()](const Tensor& dloss) {
    Tensor dx(rows.shape(), rows.options());
    backend(rows).l1_loss_backward(rows, y, w, contiguous(dloss), dx);
    return Grads{kernels::reshape(dx, shape), {}, {}};
  });
}

}  // namespace fg
