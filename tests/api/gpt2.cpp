// gpt2 [FOLDER]: holds the example to what PyTorch gave for the checkpoint in the folder
// (tests/oracle/gpt2.py).
#define main example_main
#include "../../docs/examples/gpt2.cpp"
#undef main

#include <unistd.h>

#include "expect.h"

int main(int argc, char** argv) {
  const Path folder = argc > 1 ? argv[1] : "tests/golden/gpt2";
  const TensorMap expected = read_safetensors(folder / "expected.safetensors").group();
  const auto batch = [&](int64_t step) { return squeeze(slice(expected.at("batches"), 0, step, 1), 0); };
  const Gpt model = load(folder);
  const auto logits_of = [&](const Tensor& tokens) {
    std::vector<Cache> caches;
    return model(tokens, caches);
  };

  const Path other = std::filesystem::temp_directory_path() / text("foregrad-gpt2-", getpid());
  std::filesystem::create_directory(other);
  std::ofstream(other / "config.json") << R"({"layer_norm_epsilon": 1e-12})";
  EXPECT(throws<InputError>("layer_norm_epsilon 1e-12", [&] { load(other); }));
  std::filesystem::remove_all(other);

  const CheckResult logits = compare(logits_of(batch(0)), expected.at("logits"), 1e-4);
  EXPECT(logits);
  const std::vector<double> whole = expected.at("text").values();
  EXPECT(generate(model, {whole.begin(), whole.begin() + 5}, 12, 0) == whole);
  EXPECT(generate(model, whole, 20, 1).size() == 37);  // which is past the tiny model's last position

  AdamW optimizer({{model.parameters(), expected.at("lr").item(), /*weight_decay=*/0.1}});
  double worst_loss = 0;
  for (int64_t step = 0; const double theirs : expected.at("losses").values()) {
    const Tensor tokens = batch(step++);
    const Tensor loss = mean(cross_entropy(logits_of(slice(tokens, 1, 0, 16)), slice(tokens, 1, 1, 16)));
    optimizer.zero_grad();
    backward(loss);
    optimizer.step();
    EXPECT(std::abs(loss.item() - theirs) < 1e-3);
    worst_loss = std::max(worst_loss, std::abs(loss.item() - theirs));
  }
  if (argc > 1) {
    std::cout << "logits: " << 1e-4 * logits.worst << " of the largest; losses: " << worst_loss << '\n';
  }
  return failures;
}
