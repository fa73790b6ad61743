#include "train/optimizer.h"

#include <set>
#include <utility>

#include "engine/kernels.h"

namespace fg {

struct Optimizer::Waiting {
  template <class Step>
  void add(std::vector<fg::Update<Step>>& queue, const fg::Update<Step>& update) {
    if (!queue.empty() && queue[0].weight.options() != update.weight.options()) launch();
    queue.push_back(update);
    if (on_host(update.weight.device())) launch();
  }

  void launch() {
    if (auto updates = std::exchange(adam, {}); !updates.empty()) backend(updates[0].weight).adam(updates);
    if (auto updates = std::exchange(sgd, {}); !updates.empty()) backend(updates[0].weight).sgd(updates);
  }

  std::vector<fg::Update<AdamStep>> adam;
  std::vector<fg::Update<SgdStep>> sgd;
};

Optimizer::Optimizer(std::vector<ParameterGroup> groups, const std::vector<std::string>& slots)
    : waiting_(std::make_shared<Waiting>()), groups_(std::move(groups)) {
  std::set<std::string> names;
  for (const ParameterGroup& group : groups_) {
    for (const auto& [name, weight] : group.parameters) {
      if (!weight.requires_grad() || !weight.is_contiguous()) {
        throw Error("optimizer: ", name, " is not a parameter");
      }
      if (!names.insert(name).second) throw Error("optimizer: the name ", name, " is in two groups");
      for (const std::string& slot : slots) {
        state_[text(slot, '/', name)] = zeros(weight.shape(), weight.options());
      }
    }
  }
}

void Optimizer::step(double rate_factor) {
  ++steps_;
  for (const ParameterGroup& group : groups_) {
    for (const auto& [name, weight] : group.parameters) {
      if (!grad(weight).defined()) continue;
      apply({name, weight, kernels::contiguous(grad(weight)), group.lr * rate_factor, group.weight_decay,
             steps_});
    }
  }
  waiting_->launch();
}

void Optimizer::zero_grad() const {
  for (const ParameterGroup& group : groups_) {
    for (const auto& [name, weight] : group.parameters) fg::zero_grad(weight);
  }
}

Adam::Adam(std::vector<ParameterGroup> groups, const AdamOptions& options)
    : Optimizer(std::move(groups), {"mean", "square"}), options_(options) {}

void Adam::apply(Update update) {
  const AdamStep step{.rate = update.lr / (1 - std::pow(options_.beta1, update.step)),
                      .beta1 = options_.beta1,
                      .beta2 = options_.beta2,
                      .epsilon = options_.epsilon,
                      .unbias = 1 / std::sqrt(1 - std::pow(options_.beta2, update.step)),
                      .l2 = decoupled_ ? 0 : update.weight_decay,
                      .shrink = decoupled_ ? 1 - update.lr * update.weight_decay : 1};
  waiting_->add(
      waiting_->adam,
      {step, update.gradient, update.weight, {slot("mean", update.name), slot("square", update.name)}});
}

Sgd::Sgd(std::vector<ParameterGroup> groups, const SgdOptions& options)
    : Optimizer(std::move(groups), {"velocity"}), options_(options) {}

void Sgd::apply(Update update) {
  const SgdStep step{update.lr, options_.momentum, update.weight_decay, options_.nesterov};
  waiting_->add(waiting_->sgd, {step, update.gradient, update.weight, {slot("velocity", update.name)}});
}

}  // namespace fg
