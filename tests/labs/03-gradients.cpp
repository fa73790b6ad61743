#include <numeric>

#include "autograd/node.h"
#include "tests/labs/grader.h"

namespace fg::lab::of_gradients {

// Along a random direction v, the gradient must give the slope that two nearby points of <dy, f> give.
void require_gradients(const std::string& what, const TensorFunction& f, const std::vector<Shape>& shapes,
                       const Shape& result) {
  std::vector<Tensor> inputs(shapes.size());
  for (size_t i = 0; i < shapes.size(); ++i) inputs[i] = uniform(shapes[i], 0.5, 2, kExact);
  const Tensor dy = normal(result, kExact);
  const Grads grads = gradients_of(f, inputs, dy);
  const auto dot = [](const Values& a, const Values& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    require(grads[i].defined(), "input ", i, " of ", what, " got no gradient");
    const Tensor v = normal(shapes[i], kExact);
    const auto at = [&](double step) {
      std::vector<Tensor> moved = inputs;
      moved[i] = moved[i] + step * v;
      return dot(f(moved).values(), dy.values());
    };
    const double slope = (at(1e-6) - at(-1e-6)) / 2e-6, claimed = dot(grads[i].values(), v.values());
    require(close(claimed, slope, 1e-5), "along a random direction, the gradient of input ", i, " of ", what,
            " gives the slope ", claimed, ", and the function has ", slope);
  }
}

void unbroadcasts() {
  const int64_t a = roll(2, 4), b = roll(5, 7);
  const auto add = [](Args x) { return x[0] + x[1]; };
  require_gradients("a + b", add, {{a, b}, {a, b}}, {a, b});
  require_gradients("a + b", add, {{a, 1}, {3, 1, b}}, {3, a, b});
  const Tensor weight = parameter(ones({a})), y = weight + ones({a});
  require(!y.origin().node->backward({ones({a})}).at(1).defined(),
          "an input that needs no gradient must get an undefined tensor");
}

void multiplies() {
  const int64_t a = roll(2, 4), b = roll(5, 7);
  require((full({}, 3, kExact) * full({}, 4, kExact)).item() == 12, "3 * 4 must be 12");
  require_gradients("a * b", [](Args x) { return x[0] * x[1]; }, {{a, 1}, {b}}, {a, b});
}

void divides() {
  const int64_t a = roll(2, 4), b = roll(5, 7);
  require((full({}, 3, kExact) / full({}, 4, kExact)).item() == 0.75, "3 / 4 must be 0.75");
  require_gradients("a / b", [](Args x) { return x[0] / x[1]; }, {{a, b}, {a, 1}}, {a, b});
}

void multiplies_matrices() {
  const int64_t m = roll(2, 3), k = roll(4, 5), n = roll(6, 7);
  const auto product = [](Args x) { return matmul(x[0], x[1]); };
  require(matmul(full({1, k}, 2, kExact), full({k, 1}, 3, kExact)).item() == 6.0 * static_cast<double>(k),
          "the product's value is wrong");
  require_gradients("a square matmul", product, {{k, k}, {k, k}}, {k, k});
  require_gradients("matmul", product, {{m, k}, {k, n}}, {m, n});
  require_gradients("a batched matmul", product, {{2, 1, m, k}, {3, k, n}}, {2, 3, m, n});
}

void checks_gradients() {
  const auto exp_with_slope = [](double factor) {
    return [=](Args x) {
      const Tensor y = exp(x[1].detach());
      return x[0] + record("exp", y, {x[1]}, [=](const Tensor& dy) { return Grads{factor * dy * y}; });
    };
  };
  const std::vector<Tensor> inputs = {normal({2, 3}, kExact), normal({2, 3}, kExact)};
  const CheckResult right = gradcheck(exp_with_slope(1), inputs);
  require(static_cast<bool>(right), "gradcheck rejects a right gradient: ", right.message);
  // With a long first step, only a central difference confirms a square at once.
  double shortest = INFINITY;
  const auto square = [&](Args x) {
    const double value = x[0].item(), moved = std::abs(value - 2);
    if (moved > 0) shortest = std::min(shortest, moved);
    return record("square", full({}, value * value, kExact), x,
                  [=](const Tensor& dy) { return Grads{2 * value * dy}; });
  };
  gradcheck(square, {full({}, 2, kExact)}, {.step = 0.005});
  require(shortest > 0.004, "the slope of x^2 must be exact at any step. Is the difference one-sided?");
  require(!gradcheck(exp_with_slope(draw(1.001, 1.002)), inputs),
          "gradcheck accepts a gradient that is 0.1% too large");
}

// A classifier written out in this lab's ops, softmax included.
void trains() {
  const Rings data(kExact);
  Mlp weights(2, 24, 2);
  weights.to(kExact);
  const auto layer = [](const Tensor& x, const Linear& one) {
    return matmul(x, transpose(one.weight, 0, 1)) + one.bias;
  };
  const auto logits = [&] { return layer(gelu(layer(data.points, weights.first)), weights.second); };
  fit(weights, 40, 0.05, [&] {
    const Tensor e = exp(logits());
    return -sum(one_hot(data.labels, 2, kExact) * log(e / sum(e, 1))) / 64;
  });
  require_accuracy(logits(), data.labels, 0.9);
}

const Lab kLab({
    {"unbroadcast", 20, unbroadcasts,
     "an element that was broadcast was used many times, so its gradient is a sum: kernels::sum_to."},
    {"multiply", 10, multiplies,
     "da = dy b, and db = dy a. Capture tensors by value: the lambdas run later."},
    {"divide", 15, divides, "d(a / b) / db = -a / b^2."},
    {"matmul", 20, multiplies_matrices,
     "dA = dC B^T and dB = A^T dC, each summed over the axes that were broadcast."},
    {"difference", 20, checks_gradients,
     "run f a step each way, weigh the changes by w, and divide by twice the step."},
    {"train", 15, trains, "this runs on the first four tasks."},
});

}  // namespace fg::lab::of_gradients
