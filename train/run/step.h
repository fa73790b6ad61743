// One optimiser step, for any model. `train`, `verify` and `bench` all take this path.
#pragma once

#include "engine/gradient_norm.h"
#include "engine/replay.h"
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
  virtual Batch inputs(const Batch& batch) const { return batch; }  // the host's work, before `forward`
  virtual std::vector<Tensor> forward(const Batch& part) = 0;       // the sum of each term

  // Whether a GPU may record a step once and replay it. Then `forward` and `after_backward` get their inputs
  // on the device, in the model's type or int64. They and `after_step` must start the same kernels for inputs
  // of the same shapes, and keep on the device whatever changes from step to step.
  virtual bool replayable() const { return false; }

  // For a loss that keeps statistics.
  virtual void begin_epoch() {}
  virtual void after_backward(const Batch& /*part*/) {}
  virtual void after_step() {}  // after its last backward pass, with or without the update
  virtual TensorMap statistics() const { return {}; }
  virtual std::vector<Tensor> tallies() const { return {}; }  // those that after_backward adds to
};

// The passes of one learner's steps as a graph. The first step with some shapes runs as usual, the second is
// recorded, and from then on the host only uploads the inputs and launches the graph.
class StepReplay {
 public:
  explicit StepReplay(Learner& learner)
      : learner_(learner), state_(learner.model().state()), options_(learner.model().options()) {}

  bool applies() const { return learner_.replayable() && !on_host(options_.device); }

  // Gives the losses, and leaves the gradients.
  using Passes = std::function<Tensor(const std::vector<Batch>& inputs)>;

  // passes(inputs on the device). `settings` are all else that decides what they do.
  Tensor operator()(const std::vector<Batch>& inputs, const std::string& settings, const Passes& passes);
  void note_update();  // the weights have changed, by the step's own update

  int64_t launches() const { return launches_; }  // of a graph

 private:
  void record(const Passes& passes);
  uint64_t writes() const;  // to the model's tensors, so far

  Learner& learner_;
  TensorMap state_;
  Options options_;

  std::string kind_;  // of the last step
  std::vector<Batch> inputs_;
  uint64_t writes_ = 0;
  int64_t launches_ = 0;
  bool refused_ = false;

  std::optional<KernelGraph> graph_;
  Tensor losses_;
  TensorMap gradients_;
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
  StepReplay* replay = nullptr;  // if set, a GPU replays what steps it can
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
  GradientNorm gradient_norm = {};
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
