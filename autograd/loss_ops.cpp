#include "autograd/ops.h"
#include "autograd/unary.h"

namespace fg {
namespace {

void require_targets(const char* op, const Tensor& x, const Tensor& targets, const char* hint = "") {
  kernels::require_alike(op, {x, targets});
  if (x.shape() != targets.shape()) {
    throw ShapeError(op, ": the input is ", x.shape(), " but the targets are ", targets.shape(),
                     ". Give a target for every element.", hint);
  }
}

Shape without_last_axis(const Tensor& x) { return x.shape().first(x.rank() - 1); }

Tensor sum_of_each_row(const Tensor& x) { return reshape(sum(x, -1), without_last_axis(x)); }

Tensor softplus(const Tensor& x) { return unary<fn::Softplus>("softplus", x); }  // ln(1 + e^x)
Tensor expm1(const Tensor& x) { return unary<fn::Expm1>("expm1", x); }

// ln p of the classes that have a target, and 0 for the rest, whose logits may then be minus infinity.
Tensor log_p_of_targets(const Tensor& logits, const Tensor& y) {
  return where(y, log_softmax(logits), zeros({}, y.options()));
}

// For one row, with p = softmax(z) and the label c:
//   loss = -ln p_c        dz_k = p_k - [k = c]
// A negative label lies outside the row, where take_along reads 0 and scatter_add adds nothing.
Tensor cross_entropy_of_labels(const Tensor& logits, const Tensor& labels) {
  if (labels.shape() != without_last_axis(logits)) {
    throw ShapeError("cross_entropy: logits ", logits.shape(), " need labels ", without_last_axis(logits),
                     ", not ", labels.shape(), ". The classes are the last axis.");
  }
  kernels::require_indices("cross_entropy", labels, logits.device(), logits.size(-1), /*least=*/INT64_MIN);
  const Tensor log_p = kernels::as_rows(log_softmax(logits.detach()));
  const Tensor column = reshape(labels, {log_p.size(0), 1});
  const Tensor loss = reshape(-kernels::take_along(log_p, column, 1), labels.shape());
  return record("cross_entropy", loss, {logits, labels}, [=, shape = logits.shape()](const Tensor& dloss) {
    const Tensor by_class = expand(reshape(dloss, column.shape()), log_p.shape());
    const Tensor weight = kernels::take_along(by_class, column, 1);  // dloss, or 0 for a negative label
    const Tensor dz = kernels::map(fn::Backward<fn::Exp>{}, log_p, weight);
    kernels::scatter_add(dz, column, -weight, 1);
    return Grads{reshape(dz, shape), {}};
  });
}

}  // namespace

// loss = -sum_j y_j ln p_j with p = softmax(z). The tape finds the familiar dz = p sum_j y_j - y.
Tensor cross_entropy(const Tensor& logits, const Tensor& targets) {
  kernels::require_alike("cross_entropy", {logits});
  kernels::checked_axis("cross_entropy", logits, -1);
  if (targets.dtype() == DType::int64) return cross_entropy_of_labels(logits, targets);
  require_targets("cross_entropy", logits, targets,
                  " Class numbers must be int64: convert them with to(DType::int64).");
  const Tensor y = targets.detach();
  return -sum_of_each_row(y * log_p_of_targets(logits, y));
}

// Cross-entropy, with each class turned down by q^g, where q = 1 - p.
// q comes from expm1 and has a floor, so that the loss and its gradient stay finite when p rounds to 1.
Tensor focal_loss(const Tensor& logits, const Tensor& targets, const Tensor& exponents) {
  require_targets("focal_loss", logits, targets);
  kernels::require_alike("focal_loss", {logits, exponents});
  if (exponents.shape() != Shape{logits.size(kernels::checked_axis("focal_loss", logits, -1))}) {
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

Tensor mse_loss(const Tensor& x, const Tensor& targets) {
  require_targets("mse_loss", x, targets);
  return pow(x - targets, 2);
}

Tensor l1_loss(const Tensor& x, const Tensor& targets, const Tensor& weights) {
  require_targets("l1_loss", x, targets);
  kernels::require_alike("l1_loss", {x, weights});
  kernels::checked_axis("l1_loss", x, -1);
  if (weights.shape() != without_last_axis(x)) {
    throw ShapeError("l1_loss: input ", x.shape(), " needs one weight a row, not ", weights.shape());
  }
  return weights.detach() * sum_of_each_row(abs(x - targets.detach()));
}

}  // namespace fg
