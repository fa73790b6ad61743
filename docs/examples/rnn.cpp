// A GRU reads a sequence of digits, of which one is marked, and must name that digit at the end.
#include <foregrad/foregrad.h>

#include <iostream>

using namespace fg;

constexpr int64_t kDigits = 10, kLength = 12;

struct Batch {
  Tensor tokens;  // [size, kLength]: a digit, plus kDigits if it is the marked one
  Tensor labels;  // [size]
};

Batch draw_batch(int64_t size) {
  const Tensor digits = squeeze(multinomial(ones({size, kLength, kDigits})), 2);
  const Tensor place = multinomial(ones({size, kLength}));  // [size, 1]
  const Tensor marks = one_hot(squeeze(place, 1), kLength);
  const Tensor tokens = digits.to(DType::float32) + kDigits * marks;
  return {tokens.to(DType::int64), squeeze(take_along(digits, place, 1), 1)};
}

struct Reader : Module {
  Tensor operator()(const Tensor& tokens) const {
    const Tensor states = gru(embedding(tokens));                      // [size, kLength, 48]
    return head(squeeze(slice(states, 1, tokens.size(1) - 1, 1), 1));  // [size, kDigits], from the last state
  }

  void list(Members& members) override {
    members.add("embedding", embedding);
    members.add("gru", gru);
    members.add("head", head);
  }

  Embedding embedding{2 * kDigits, 16};
  Gru gru{16, 48};
  Linear head{48, kDigits};
};

int main() {
  const Reader model;
  Adam adam({{model.parameters(), /*lr=*/0.01}});
  for (int step = 1; step <= 200; ++step) {
    const Batch batch = draw_batch(64);
    const Tensor loss = mean(cross_entropy(model(batch.tokens), batch.labels));
    adam.zero_grad();
    backward(loss);
    clip_grad_norm(model.parameters(), 1);  // a gradient can grow with each step that it flows back
    adam.step();
    if (step % 50 == 0) std::cout << "step " << step << ": loss " << loss.item() << '\n';
  }

  const NoGrad no_grad;
  const Batch unseen = draw_batch(1000);
  const Tensor guesses = squeeze(argmax(model(unseen.tokens), 1), 1);
  const double accuracy = mean(equal(guesses, unseen.labels).to(DType::float32)).item();
  std::cout << 100 * accuracy << "% of new sequences are right\n";
  return accuracy > 0.9 ? 0 : 1;
}
