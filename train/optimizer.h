// Optimisers, with PyTorch's formulas (engine/formulas.h). A parameter with no gradient is left as it is,
// and one with two names is stepped once.
#pragma once

#include "autograd/tape.h"

namespace fg {

struct ParameterGroup {
  TensorMap parameters;
  double lr;
  double weight_decay = 0;
};

class Optimizer {
 public:
  virtual ~Optimizer() = default;

  // A schedule's factor multiplies every group's lr. Throws if no parameter has a gradient.
  void step(double rate_factor = 1);
  void zero_grad() const;

  // Internal. A step within a backward pass: give the result to backward_reporting, and then call
  // finish_step. Each parameter is updated while its gradient is still in the cache,
  // and that gradient is freed.
  detail::OnComplete begin_step(double rate_factor);
  void finish_step(double rate_factor);  // of the parameters that have a gradient

  // To resume, copy into the tensors of state() and give set_steps() the number of steps taken.
  // Beside a method's own tensors, "skipped/NAME" counts the steps in which a parameter had no gradient.
  const TensorMap& state() const { return state_; }
  void set_steps(int64_t steps) { steps_ = steps; }

 protected:
  // Each parameter gets a tensor of zeros for each of `slots`.
  Optimizer(const std::vector<ParameterGroup>& groups, const std::vector<std::string>& slots);

  struct Update {
    const std::string& name;
    Tensor weight, gradient;
    double lr, weight_decay;
    int64_t step;  // of this parameter, from 1
  };
  virtual void apply(Update update) = 0;
  Tensor& slot(const std::string& slot, const std::string& name) { return state_.at(slot + '/' + name); }

 private:
  friend class Adam;
  friend class Sgd;
  struct Waiting;  // their updates, which a GPU takes all in one launch

  struct Entry {
    std::string name;
    Tensor weight;
    double lr, weight_decay;
    bool updated = false;  // in the step under way
  };

  void update(Entry& entry, double rate_factor);

  std::shared_ptr<Waiting> waiting_;
  std::vector<Entry> entries_;
  TensorMap state_;
  int64_t steps_ = 0;
};

struct AdamOptions {
  double beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;
};

// Weight decay is added to the gradient.
class Adam : public Optimizer {
 public:
  explicit Adam(const std::vector<ParameterGroup>& groups, const AdamOptions& options = {});

 protected:
  void apply(Update update) override;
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
  void apply(Update update) override;

 private:
  SgdOptions options_;
};

}  // namespace fg
