#include "autograd/ops.h"
#include "autograd/unary.h"

namespace fg {
namespace {

void require_targets(const char* op, const Tensor& x, const Tensor& targets) {
  kernels::require_alike(op, {x, targets});
  if (x.shape() != targets.shape()) {
    throw ShapeError(op, ": the input is ", x.shape(), " but the targets are ", targets.shape(),
                     ". Give a target for every element; a class is a row with one 1.");
  }
}

Shape without_last_axis(const Tensor& x) { return x.shape().first(x.shape().axis(-1)); }

Tensor sum_of_each_row(const Tensor& x) { return reshape(sum(x, -1), without_last_axis(x)); }

Tensor softplus(const Tensor& x) { return unary<fn::Softplus>("softplus", x); }  // ln(1 + e^x)
Tensor expm1(const Tensor& x) { return unary<fn::Expm1>("expm1", x); }

// ln p of the classes that have a target, and 0 for the rest, whose logits may then be minus infinity.
Tensor log_p_of_targets(const Tensor& logits, const Tensor& y) {
  return where(y, log_softmax(logits), zeros({}, y.options()));
}

}  // namespace

// loss = -sum_j y_j ln p_j with p = softmax(z). The tape finds the familiar dz = p sum_j y_j - y.
Tensor cross_entropy(const Tensor& logits, const Tensor& targets) {
  require_targets("cross_entropy", logits, targets);
  const Tensor y = targets.detach();
  return -sum_of_each_row(y * log_p_of_targets(logits, y));
}

// Cross-entropy, with each class turned down by q^g, where q = 1 - p.
// q comes from expm1 and has a floor, so that the loss and its gradient stay finite when p rounds to 1.
Tensor focal_loss(const Tensor& logits, const Tensor& targets, const Tensor& exponents) {
  require_targets("focal_loss", logits, targets);
  kernels::require_alike("focal_loss", {logits, exponents});
  if (exponents.shape() != Shape{logits.size(-1)}) {
    throw ShapeError("focal_loss: logits ", logits.shape(), " need one exponent a class, not ",
                     exponents.shape());
  }
  const Tensor y = targets.detach(), g = exponents.detach();
  const Tensor log_p = log_p_of_targets(logits, y);
  // <lab 9 focal>
  const Tensor q = clamp(-expm1(log_p), 1e-30, 1);
  const Tensor focus = exp(g * log(q));
  return -sum_of_each_row(y * focus * log_p);
  // </lab>
}

// -ln sigmoid(z) = softplus(-z) and -ln(1 - sigmoid(z)) = softplus(z).
// Neither rounds a probability to 0 first.
Tensor binary_cross_entropy(const Tensor& logits, const Tensor& targets) {
  require_targets("binary_cross_entropy", logits, targets);
  const Tensor y = targets.detach();
  return y * softplus(-logits) + (1 - y) * softplus(logits);
}

Tensor l1_loss(const Tensor& x, const Tensor& targets, const Tensor& weights) {
  require_targets("l1_loss", x, targets);
  kernels::require_alike("l1_loss", {x, weights});
  if (weights.shape() != without_last_axis(x)) {
    throw ShapeError("l1_loss: input ", x.shape(), " needs one weight a row, not ", weights.shape());
  }
  return weights.detach() * sum_of_each_row(abs(x - targets.detach()));
}

}  // namespace fg
