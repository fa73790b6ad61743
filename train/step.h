// One optimiser step, for any model. `train`, `verify` and `bench` all take this path.
#pragma once

#include "layers/loss_term.h"
#include "layers/module.h"
#include "train/optimizer.h"

namespace fg {

// Tensors on the CPU whose axis 0 counts samples.
using Batch = TensorMap;

// A model with its loss and its optimiser.
class Learner {
 public:
  virtual ~Learner() = default;

  virtual Module& model() = 0;
  virtual Optimizer& optimizer() = 0;

  virtual std::vector<LossTerm> terms(const Batch& batch) const = 0;
  virtual std::vector<Tensor> forward(const Batch& part) = 0;  // the sum of each term

  // For a loss that keeps statistics.
  virtual void begin_epoch() {}
  virtual void after_backward(const Batch& /*part*/) {}
  virtual void after_step() {}
  virtual TensorMap statistics() const { return {}; }
};

struct StepOptions {
  uint64_t seed = 0;
  int64_t number = 0;       // with the seed, it decides the dropout
  int64_t micro_batch = 0;  // samples in memory at a time; 0 for all
  double rate_factor = 1;
};

struct Losses {
  double total = 0;
  std::map<std::string, double> terms;  // before their weights
};

// One update from the summed gradients of `batches`. Returns their mean loss, and leaves the gradients in
// place. If the loss is not finite, it throws and changes no weight.
Losses train_step(Learner& learner, const std::vector<Batch>& batches, const StepOptions& options = {});

}  // namespace fg
