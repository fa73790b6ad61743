// One optimiser step, for any model. `train`, `verify` and `bench` all take this path.
#pragma once

#include "layers/loss_term.h"
#include "layers/module.h"
#include "train/optimizer.h"

namespace fg {

class GradientExchange;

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
  virtual std::vector<Tensor> tallies() const { return {}; }  // those that after_backward adds to
};

struct StepOptions {
  uint64_t seed = 0;
  int64_t number = 0;       // with the seed, it decides the dropout
  int64_t micro_batch = 0;  // samples in memory at a time; 0 for all
  double rate_factor = 1;

  // With several ranks, each batch is this rank's share of one, and may be empty.
  GradientExchange* exchange = nullptr;
  std::vector<int64_t> first_samples = {};  // where each share starts among all the step's samples

  bool keeps_gradients = false;  // otherwise the CPU frees each one as soon as it has been applied
};

struct Losses {
  double total = 0;
  std::map<std::string, double> terms;  // before their weights
};

// Forward, backward and update, on one whole batch. start_step is tested against it.
Losses plain_step(Learner& learner, const Batch& batch, const StepOptions& options = {});

// If set, the next step calls it with its tape, as draw_tape gives it, and clears it.
inline std::function<void(const std::string& graph)> on_next_tape;

// The losses of a step that a GPU may still be working on.
struct PendingLosses {
  Losses get() const;  // waits. Throws if the loss is not finite

  int64_t step;
  std::vector<LossTerm> terms;
  Tensor values;  // of each term, and then the total
};

// One update from the summed gradients of `batches`. Gives their mean loss, and does not wait for a GPU.
// On the CPU, a loss that is not finite throws before any weight changes.
PendingLosses start_step(Learner& learner, const std::vector<Batch>& batches,
                         const StepOptions& options = {});

inline Losses train_step(Learner& learner, const std::vector<Batch>& batches,
                         const StepOptions& options = {}) {
  return start_step(learner, batches, options).get();
}

}  // namespace fg
