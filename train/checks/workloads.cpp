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

std::function<void()> training_steps(const std::shared_ptr<Learner>& learner, const Batch& batch,
                                     int64_t micro_batch) {
  return [=, step = StepOptions{.micro_batch = micro_batch}]() mutable {
    ++step.number;
    start_step(*learner, {batch}, step);
  };
}

}  // namespace fg
