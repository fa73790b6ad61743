// GPT-2 with 124 million weights, on random tokens. tests/oracle/gpt2.py does the same work in PyTorch.
#include "models/gpt2.h"
#include "train/checks/workloads.h"

namespace fg {
namespace {

struct Gpt2Learner : Learner {
  explicit Gpt2Learner(Gpt2 network) : network(std::move(network)) {}
  Module& model() override { return network; }
  Optimizer& optimizer() override { return adam; }
  std::vector<LossTerm> terms(const Batch&) const override { return {{"next_token", 1, 1}}; }
  std::vector<Tensor> forward(const Batch& part) override {
    return {network.loss(part.at("tokens").to(network.words.weight.device()))};
  }
  bool replayable() const override { return true; }

  Gpt2 network;
  AdamW adam{{{network.parameters(), /*lr=*/1e-4, /*weight_decay=*/0.01}}};
};

Workload gpt2_workload(bool training, int64_t batch, const std::vector<std::string>& assignments,
                       Device device) {
  constexpr int64_t kTrained = 64, kPrompt = 16, kGenerated = 32;  // tokens of each text
  if (!assignments.empty()) throw InputError("the GPT-2 benchmarks have no settings. Leave out --set.");
  Gpt2 network({});
  network.to(device);
  const Shape shape{batch, training ? kTrained + 1 : kPrompt};
  const Tensor tokens = uniform(shape, 0, network.config.vocabulary - 1).to(DType::int64);
  const auto generate = [=] {
    return network.generate(tokens.to(device), kGenerated, /*temperature=*/0).to(Device::cpu);
  };
  return {batch, network.num_parameters(), "texts",
          training ? training_steps(gpt2_learner(network), {{"tokens", tokens}}, 0) : generate};
}

}  // namespace

std::shared_ptr<Learner> gpt2_learner(const Gpt2& network) { return std::make_shared<Gpt2Learner>(network); }

std::vector<Benchmark> gpt2_benchmarks() {
  return {{"gpt2-train", 4, std::bind_front(gpt2_workload, /*training=*/true)},
          {"gpt2-generate", 1, std::bind_front(gpt2_workload, /*training=*/false)}};
}

}  // namespace fg
