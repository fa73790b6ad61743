// What `bench` times: full-size models on random data, through the code that `train` and `eval` run.
#pragma once

#include "engine/random.h"
#include "train/run/settings.h"
#include "train/run/step.h"

namespace fg {

struct Gpt2;

struct Workload {
  int64_t batch, parameters;
  std::string unit;             // what a batch counts
  std::function<Tensor()> run;  // gives its losses or its output, if it has either
  int64_t period = 1;           // runs after which the work repeats
};

struct Benchmark {
  using Make = std::function<Workload(int64_t batch, const std::vector<std::string>& assignments, Device)>;

  std::string name;
  int64_t batch;  // unless --batch says otherwise
  Make make;
};

std::vector<Benchmark> all_benchmarks();
std::vector<Benchmark> resnet_benchmarks();
std::vector<Benchmark> gpt2_benchmarks();

// A batch has "tokens" [B, N + 1].
std::shared_ptr<Learner> gpt2_learner(const Gpt2& network);

// Each call takes one more optimiser step on the same batch.
std::function<Tensor()> training_steps(const std::shared_ptr<Learner>& learner, const Batch& batch,
                                       int64_t micro_batch);

// For a workload that takes a model's settings. The assignment `fixed` comes after the user's.
template <class S>
Benchmark::Make with_settings(Workload (*make)(const S&, int64_t, Device), const std::string& fixed = "") {
  return [=](int64_t batch, const std::vector<std::string>& assignments, Device device) {
    S settings;
    settings.assign(assignments);
    if (!fixed.empty()) settings.set(fixed, Source::given);
    settings.complete();
    settings.validate();
    manual_seed(settings.loop.seed);
    return make(settings, batch, device);
  };
}

}  // namespace fg
