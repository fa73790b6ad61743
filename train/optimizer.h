// Optimisers, with PyTorch's formulas (engine/formulas.h). A parameter with no gradient is left as it is,
// and one with two names is stepped once.
#pragma once

#include <cmath>

#include "autograd/tape.h"

namespace fg {

struct ParameterGroup {
  TensorMap parameters;
  double lr = NAN;  // there is no default
  double weight_decay = 0;
};

class Optimizer;

namespace detail {

// Does one parameter's part of the coming step(), and frees its gradient. The backward pass calls it as soon
// as that gradient is complete, while it is still in the cache.
void update_early(Optimizer& optimizer, const Node* parameter, double rate_factor);

}  // namespace detail

class Optimizer {
 public:
  virtual ~Optimizer() = default;

  // A schedule's factor multiplies every group's lr. Throws if no parameter has a gradient.
  void step(double rate_factor = 1);
  void zero_grad() const;
  double lr() const { return entries_.at(0).lr; }  // of the first group, before any factor

  // All that the coming steps depend on beside the weights: the method's own tensors, the count of "steps",
  // how many of those each parameter "skipped" for lack of a gradient, and this thread's place in its
  // "random" draws. After `load`, training goes on with the same bits, dropout included.
  const TensorMap& state() const;
  void load(const TensorMap& values);
  void set_steps(int64_t steps) { count("steps") = static_cast<double>(steps); }

 protected:
  // Each parameter gets a tensor of zeros for each of `slots`.
  Optimizer(const std::vector<ParameterGroup>& groups, const std::vector<std::string>& slots);

  struct Update {
    const std::string& name;
    Tensor weight, gradient;
    double lr, weight_decay;
    int64_t step;  // of this parameter, from 1
  };
  virtual void apply(const std::vector<Update>& updates) = 0;  // of one type and device, for one launch
  Tensor& slot(const std::string& slot, const std::string& name) { return state_.at(slot + '/' + name); }

 private:
  friend void detail::update_early(Optimizer&, const detail::Node*, double);

  struct Entry {
    std::string name;
    Tensor weight;
    double lr, weight_decay;
    bool updated = false;  // in the step under way
  };

  double& count(const std::string& name) { return *state_.at(name).mutable_data<double>(); }
  Update next_update(Entry& entry, double rate_factor);

  std::vector<Entry> entries_;
  TensorMap state_;
};

struct AdamOptions {
  double beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;
};

// Weight decay is added to the gradient.
class Adam : public Optimizer {
 public:
  explicit Adam(const std::vector<ParameterGroup>& groups, const AdamOptions& options = {});

 protected:
  void apply(const std::vector<Update>& updates) override;
  bool decoupled_ = false;

 private:
  AdamOptions options_;
};

// Weight decay shrinks the weight itself (Loshchilov and Hutter, 2019).
class AdamW : public Adam {
 public:
  explicit AdamW(const std::vector<ParameterGroup>& groups, const AdamOptions& options = {})
      : Adam(groups, options) {
    decoupled_ = true;
  }
};

struct SgdOptions {
  double momentum = 0;
  bool nesterov = false;
};

class Sgd : public Optimizer {
 public:
  explicit Sgd(const std::vector<ParameterGroup>& groups, const SgdOptions& options = {});

 protected:
  void apply(const std::vector<Update>& updates) override;

 private:
  SgdOptions options_;
};

// A schedule turns the epochs done so far, a fraction, into the factor for the learning rates.
using Schedule = std::function<double(double epochs_done)>;
Schedule step_decay(double every, double factor = 0.1);
Schedule warmup_cosine(double warmup_epochs, double epochs, int64_t batches_per_epoch);

}  // namespace fg
