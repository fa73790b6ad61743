#include <cstdio>

#include "engine/formulas.h"
#include "tests/labs/grader.h"

namespace fg::lab::of_optimisers {

void sgd() {
  const double rate = draw(0.1, 0.2), momentum = draw(0.5, 0.9), g = draw(1, 2), l2 = draw(0.1, 0.5);
  const auto after = [&](int steps, SgdStep step) {
    double weight = 3, slots[1] = {};
    for (int i = 0; i < steps; ++i) step(weight, g, slots);
    return weight;
  };
  require(close(after(2, {rate, 0, 0, false}), 3 - 2 * rate * g),
          "without momentum, a step moves the weight by -rate * gradient");
  require(close(after(2, {rate, momentum, 0, false}), 3 - (2 + momentum) * rate * g),
          "the velocity must carry over, in slots[0], to the next step");
  require(close(after(1, {rate, momentum, 0, true}), 3 - (1 + momentum) * rate * g),
          "Nesterov's step looks ahead by one more momentum * velocity");
  require(
      close(after(2, {rate, momentum, l2, false}), (1 - rate * l2) * after(1, {rate, momentum, l2, false}) -
                                                       rate * g - momentum * rate * (g + 3 * l2)),
      "weight decay joins the gradient before the velocity takes it");
}

void adam() {
  const double g = draw(1, 2), rate = draw(0.1, 0.2);
  double weight = 3, slots[2] = {4, 16};
  AdamStep{rate, 0.75, 0.5, 0.25, 2, 0, 1}(weight, g, slots);
  require(close(slots[0], 3 + g / 4), "slots[0] must become the running mean of the gradient");
  require(close(slots[1], 8 + g * g / 2), "slots[1] must become the running mean of its square");
  require(close((3 - weight) * (2 * std::sqrt(slots[1]) + 0.25), rate * slots[0]),
          "the weight's step is wrong. Epsilon is outside the root, and is added after `unbias` acts.");
  weight = 3;
  AdamStep{0, 0, 0, 1, 1, 0.5, 0.75}(weight, g, slots);
  require(close(slots[0], g + 1.5),
          "l2 * weight joins the gradient, with the weight as it was before the step");
  require(close(weight, 2.25), "`shrink` multiplies the weight itself");
}

template <class Method>
double after_steps(int steps, double gradient, double lr, double decay) {
  const Tensor weight = parameter(full({1}, 3, kExact));
  Method method({{{{"weight", weight}}, lr, decay}}, {.epsilon = 1e-14});
  for (int i = 0; i < steps; ++i) {
    method.zero_grad();
    backward(gradient * weight);
    method.step();
  }
  return weight.item();
}

// With its bias corrected, Adam moves a weight by exactly lr under any constant gradient.
void adam_constants() {
  const double lr = draw(0.01, 0.1), g = draw(1, 100);
  for (const int steps : {1, 2, 9}) {
    const double moved = (3 - after_steps<Adam>(steps, g, lr, 0)) / lr;
    require(close(moved, steps), steps, " steps under a constant gradient moved the weight by ", moved,
            " times lr. The bias correction is missing or wrong.");
  }
  require(close(after_steps<Adam>(1, -1, lr, 0.5), 3 - lr),
          "Adam's weight decay goes through the gradient: l2 is set, and shrink is 1");
  require(close(after_steps<AdamW>(1, -1, lr, 0.5), 3 - 1.5 * lr + lr),
          "AdamW's weight decay shrinks the weight by lr * weight_decay, and l2 is 0");
}

void schedule() {
  const auto up = static_cast<double>(roll(4, 9)), down = 6.0 * static_cast<double>(roll(2, 5)),
             height = (up - 1) / up;
  const Schedule factor = warmup_cosine(up, up + down, 1);
  const std::pair<double, double> points[] = {{0, 0},
                                              {2, 2 / up},
                                              {up - 1, height},
                                              {up - 1 + down / 3, 0.75 * height},
                                              {up - 1 + down / 2, height / 2},
                                              {up - 1 + down, 0},
                                              {up + 2 * down, 0}};
  for (const auto& [batch, expected] : points) {
    require(close(factor(batch), expected), "with up = ", up, " and down = ", down, ", batch ", batch,
            " has the factor ", expected, ", not ", factor(batch));
  }
  require(close(warmup_cosine(0, down, 1)(0), 1) && close(warmup_cosine(1, down, 1)(0), 1),
          "with a warm-up of 0 or 1 batches, the cosine starts at 1");
}

template <class Method, class MethodOptions>
void race(const char* name, const Rings& data, double lr, MethodOptions options) {
  Mlp model(2, 24, 2);
  model.to(kExact);
  Method method({{model.parameters(), lr, /*weight_decay=*/1e-3}}, options);
  const Schedule factor = warmup_cosine(10, 100, 1);
  std::printf("          %-9s loss", name);
  for (int step = 0; step < 100; ++step) {
    const Tensor loss = mean(cross_entropy(model(data.points), one_hot(data.labels, 2, kExact)));
    if (step % 20 == 0) std::printf(" %.3f", loss.item());
    method.zero_grad();
    backward(loss);
    method.step(factor(step));
  }
  require_accuracy(model(data.points), data.labels, 0.9);
}

void races() {
  const Rings data(kExact);
  race<Sgd>("SGD", data, 0.5, SgdOptions{});
  race<Sgd>("Nesterov", data, 0.2, SgdOptions{0.9, true});
  race<AdamW>("AdamW", data, 0.05, AdamOptions{});
}

const Lab kLab({
    {"sgd", 20, sgd, "update the velocity first, and then the weight."},
    {"adam", 25, adam, "update both running means first, and then the weight."},
    {"adam_constants", 25, adam_constants, "update.step counts from 1."},
    {"schedule", 15, schedule, "the cosine starts at batch `top`, and stays at 0 once it has ended."},
    {"race", 15, races, "this runs on all the tasks above."},
});

}  // namespace fg::lab::of_optimisers
