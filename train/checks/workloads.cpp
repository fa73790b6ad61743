#include "train/checks/workloads.h"

#include "train/model_table.h"

namespace fg {

std::vector<Benchmark> all_benchmarks() {
  std::vector<Benchmark> all = resnet_benchmarks();
  for (const ModelKind& kind : models())
    all.insert(all.end(), kind.benchmarks.begin(), kind.benchmarks.end());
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
