// A small network learns which of three spiral arms a point lies on.
#include <foregrad/foregrad.h>

#include <cmath>
#include <iostream>

using namespace fg;

int main() {
  constexpr int64_t kPoints = 300, kArms = 3;
  std::vector<double> coordinates;
  std::vector<int64_t> arms;
  for (int i = 0; i < kPoints; ++i) {
    const double radius = 0.1 + 1.0 * i / kPoints, angle = 4 * radius + 2.094 * (i % 3);
    coordinates.insert(coordinates.end(), {radius * std::cos(angle), radius * std::sin(angle)});
    arms.push_back(i % kArms);
  }
  const Tensor points = from_values({kPoints, 2}, coordinates);
  const Tensor labels = from_values({kPoints}, arms);

  const Mlp model(2, 64, kArms);
  Adam adam({{model.parameters(), /*lr=*/0.02}});
  for (int step = 1; step <= 300; ++step) {
    const Tensor loss = mean(cross_entropy(model(points), labels));
    adam.zero_grad();
    backward(loss);
    adam.step();
    if (step % 100 == 0) std::cout << "step " << step << ": loss " << loss.item() << '\n';
  }

  const NoGrad no_grad;
  const Tensor unseen = points + 0.02 * normal(points.shape());
  const Tensor guesses = squeeze(argmax(model(unseen), 1), 1);
  const double right = sum(equal(guesses, labels)).item();
  std::cout << right << " of " << kPoints << " new points are right\n";
  return right > 0.9 * kPoints ? 0 : 1;
}
