// What the labs' tasks share.
#include <cstdio>

#include "engine/philox.h"
#include "tests/labs/grader.h"

namespace fg::lab {

void require_close(const Tensor& actual, const Tensor& expected, const std::string& what, double tolerance) {
  require(actual.defined(), what, " is missing");
  const CheckResult result = compare(actual, expected, tolerance);
  require(static_cast<bool>(result), "in ", what, ", ", result.message);
}

bool close(double a, double b, double tolerance) {
  return std::abs(a - b) <= tolerance * std::max(std::abs(b), 1.0);
}

double draw(double low, double high) {
  return low + (high - low) * detail::next_random_key().word(0, 0) / 0x1p32;
}
int64_t roll(int64_t low, int64_t high) {
  return low + detail::next_random_key().word(0, 0) % (high - low + 1);
}

Grads gradients_of(const TensorFunction& f, Args inputs, const Tensor& dy) {
  Grads leaves;
  for (const Tensor& x : inputs) leaves.push_back(parameter(x));
  const Tensor y = f(leaves);
  require(y.shape() == dy.shape(), "the result is ", y.shape(), " where ", dy.shape(), " is expected");
  require(y.requires_grad(), "the result is not on the tape. Return what record gives.");
  backward(record("upstream", zeros({}, dy.options()), {y}, [&](const Tensor&) { return Grads{dy}; }));
  for (Tensor& leaf : leaves) leaf = grad(leaf);
  return leaves;
}

void fit(const Module& model, int steps, double lr, const std::function<Tensor()>& loss) {
  Adam adam({{model.parameters(), lr}});
  for (int step = 0; step <= steps; ++step) {
    const Tensor value = loss();
    if (step % (steps / 4) == 0) std::printf("          step %3d  loss %.4f\n", step, value.item());
    adam.zero_grad();
    backward(value);
    adam.step(step < steps * 3 / 4 ? 1 : 0.2);
  }
}

Tensor one_hot(const Values& labels, int64_t classes, Options options) {
  Values rows(labels.size() * classes);
  for (size_t i = 0; i < labels.size(); ++i) rows[i * classes + std::llround(labels[i])] = 1;
  return from_values({std::ssize(labels), classes}, rows, options);
}

void require_accuracy(const Tensor& logits, const Values& labels, double least) {
  const Values chosen = top_k(logits.detach().to(Device::cpu), 1).values();
  double right = 0;
  for (size_t i = 0; i < labels.size(); ++i) right += chosen[i] == labels[i] ? 1 : 0;
  std::printf("          %.0f of %zu right\n", right, labels.size());
  require(right >= least * static_cast<double>(labels.size()), "the model got only ", right, " of ",
          labels.size(), " right");
}

Rings::Rings(Options options) {
  Values coordinates;
  for (int i = 0; i < 64; ++i) {
    const double radius = i % 2 == 0 ? draw(0, 0.6) : draw(1.4, 2), angle = draw(0, 6.283);
    coordinates.insert(coordinates.end(), {radius * std::cos(angle), radius * std::sin(angle)});
    labels.push_back(i % 2);
  }
  points = from_values({64, 2}, coordinates, options);
}

void train_on_rings(Options options) {
  const Rings data(options);
  Mlp model(2, 24, 2);
  model.to(options);
  fit(model, 40, 0.05,
      [&] { return mean(cross_entropy(model(data.points), one_hot(data.labels, 2, options))); });
  require_accuracy(model(data.points), data.labels, 0.9);
}

}  // namespace fg::lab
