#include "train/checks/workloads.h"

#include "train/model_table.h"

namespace fg {

std::vector<Benchmark> all_benchmarks() {
  std::vector<Benchmark> all;
  const auto add = [&](const std::vector<Benchmark>& some) {
    all.insert(all.end(), some.begin(), some.end());
  };
  for (const ModelKind& kind : models()) add(kind.benchmarks);
  add(gpt2_benchmarks());
  add(resnet_benchmarks());
  return all;
}

std::function<Tensor()> training_steps(const std::shared_ptr<Learner>& learner, const Batch& batch,
                                       int64_t micro_batch) {
  return [=, replay = std::make_shared<StepReplay>(*learner), number = int64_t{0}]() mutable {
    return start_step(*learner, {batch},
                      {.number = ++number, .micro_batch = micro_batch, .replay = replay.get()})
        .values;
  };
}

}  // namespace fg
