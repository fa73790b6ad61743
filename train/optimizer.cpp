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
  finish_step(rate_factor);
}

OnComplete Optimizer::begin_step(double rate_factor) {
  ++steps_;
  std::multimap<const Node*, std::pair<const ParameterGroup*, const TensorMap::value_type*>> places;
  for (const ParameterGroup& group : groups_) {
    for (const auto& parameter : group.parameters) {
      places.insert({parameter.second.origin().node.get(), {&group, &parameter}});
    }
  }
  return [this, rate_factor, places = std::move(places)](const Node* node) {
    if (places.count(node) != 1) return;  // a weight with two names waits for finish_step
    const auto [group, parameter] = places.find(node)->second;
    update(*group, parameter->first, parameter->second, rate_factor);
    fg::zero_grad(parameter->second);
  };
}

void Optimizer::finish_step(double rate_factor) {
  for (const ParameterGroup& group : groups_) {
    for (const auto& [name, weight] : group.parameters) update(group, name, weight, rate_factor);
  }
  waiting_->launch();
}

void Optimizer::update(const ParameterGroup& group, const std::string& name, const Tensor& weight,
                       double rate_factor) {
  if (!grad(weight).defined()) return;
  apply(
      {name, weight, kernels::contiguous(grad(weight)), group.lr * rate_factor, group.weight_decay, steps_});
}

void Optimizer::zero_grad() const {
  for (const ParameterGroup& group : groups_) {
    for (const auto& [name, weight] : group.parameters) fg::zero_grad(weight);
  }
}

Adam::Adam(std::vector<ParameterGroup> groups, const AdamOptions& options)
    : Optimizer(std::move(groups), {"mean", "square"}), options_(options) {}

void Adam::apply(Update update) {
  AdamStep step{0, options_.beta1, options_.beta2, options_.epsilon, 0, 0, 0};
  // <lab 8 adam_constants>
  step.rate = update.lr / (1 - std::pow(options_.beta1, update.step));
  step.unbias = 1 / std::sqrt(1 - std::pow(options_.beta2, update.step));
  step.l2 = decoupled_ ? 0 : update.weight_decay;
  step.shrink = decoupled_ ? 1 - update.lr * update.weight_decay : 1;
  // </lab>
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
