// Optimisers, with PyTorch's formulas (engine/formulas.h). A parameter with no gradient is left as it is.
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

  void step(double rate_factor = 1);  // a schedule's factor multiplies every group's lr
  void zero_grad() const;

  // Internal. A step within a backward pass: give the result to backward_reporting, and then call
  // finish_step. Each parameter is updated while its gradient is still in the cache,
  // and that gradient is freed.
  OnComplete begin_step(double rate_factor);
  void finish_step(double rate_factor);  // of the parameters that have a gradient

  // To resume, copy into the tensors of state() and call set_steps().
  const TensorMap& state() const { return state_; }
  void set_steps(int64_t steps) { steps_ = steps; }

 protected:
  // Each parameter gets a tensor of zeros for each of `slots`.
  Optimizer(std::vector<ParameterGroup> groups, const std::vector<std::string>& slots);

  struct Update {
    const std::string& name;
    Tensor weight, gradient;
    double lr, weight_decay;
    int64_t step;  // from 1
  };
  virtual void apply(Update update) = 0;
  Tensor& slot(const std::string& slot, const std::string& name) { return state_.at(slot + '/' + name); }

 private:
  friend class Adam;
  friend class Sgd;
  struct Waiting;  // their updates, which a GPU takes all in one launch

  void update(const ParameterGroup& group, const std::string& name, const Tensor& weight, double rate_factor);

  std::shared_ptr<Waiting> waiting_;
  std::vector<ParameterGroup> groups_;
  TensorMap state_;
  int64_t steps_ = 0;
};

struct AdamOptions {
  double beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;
};

// Weight decay is added to the gradient.
class Adam : public Optimizer {
 public:
  explicit Adam(std::vector<ParameterGroup> groups, const AdamOptions& options = {});

 protected:
  void apply(Update update) override;
  bool decoupled_ = false;

 private:
  AdamOptions options_;
};

// Weight decay shrinks the weight itself (Loshchilov and Hutter, 2019).
class AdamW : public Adam {
 public:
  explicit AdamW(std::vector<ParameterGroup> groups, const AdamOptions& options = {})
      : Adam(std::move(groups), options) {
    decoupled_ = true;
  }
};

struct SgdOptions {
  double momentum = 0;
  bool nesterov = false;
};

class Sgd : public Optimizer {
 public:
  explicit Sgd(std::vector<ParameterGroup> groups, const SgdOptions& options = {});

 protected:
  void apply(Update update) override;

 private:
  SgdOptions options_;
};

}  // namespace fg
