#include "train/optimizer.h"

#include <set>
#include <utility>

#include "autograd/node.h"
#include "engine/kernels.h"

namespace fg {
namespace {

void require_within(const char* option, double value, double limit = INFINITY) {
  if (value >= 0 && value < limit) return;
  throw Error("optimizer: ", option, " is ", value, ", and must be at least 0 and less than ", limit);
}

}  // namespace

struct Optimizer::Waiting {
  template <class Step>
  void add(std::vector<fg::Update<Step>>& queue, const fg::Update<Step>& update) {
    if (!queue.empty() && queue[0].weight.options() != update.weight.options()) launch();
    queue.push_back(update);
    if (on_host(update.weight.device())) launch();
  }

  void launch() {
    if (auto updates = std::exchange(adam, {}); !updates.empty()) kernels::adam(updates);
    if (auto updates = std::exchange(sgd, {}); !updates.empty()) kernels::sgd(updates);
  }

  std::vector<fg::Update<AdamStep>> adam;
  std::vector<fg::Update<SgdStep>> sgd;
};

Optimizer::Optimizer(const std::vector<ParameterGroup>& groups, const std::vector<std::string>& slots)
    : waiting_(std::make_shared<Waiting>()) {
  std::set<std::string> names;
  std::map<const Node*, const ParameterGroup*> homes;
  for (const ParameterGroup& group : groups) {
    require_within("lr", group.lr);
    require_within("weight_decay", group.weight_decay);
    for (const auto& [name, weight] : group.parameters) {
      const Node* node = weight.origin().node.get();
      if (node == nullptr || !node->is_parameter()) {
        throw Error("optimizer: ", name, " is not a parameter. Make it with parameter().");
      }
      if (!names.insert(name).second) throw Error("optimizer: the name ", name, " is in two groups");
      const auto [home, is_new] = homes.emplace(node, &group);
      if (home->second != &group) {
        throw Error("optimizer: ", name, " is in another group too, under another name");
      }
      if (!is_new) continue;

      entries_.push_back({name, weight, group.lr, group.weight_decay});
      state_["skipped/" + name] = zeros({}, {DType::float64});
      for (const std::string& slot : slots) {
        state_[text(slot, '/', name)] = zeros(weight.shape(), weight.options());
      }
    }
  }
}

void Optimizer::step(double rate_factor) {
  require_within("the rate's factor", rate_factor);
  bool any_gradient = false;
  for (const Entry& entry : entries_) {
    const bool has_gradient = grad(entry.weight).defined();
    any_gradient = any_gradient || has_gradient;
    if (has_gradient || !entry.weight.origin().node->replaced) continue;
    throw Error("step: to() has replaced ", entry.name,
                " since this optimiser was built. Move the model first, and then build its optimiser.");
  }
  if (!any_gradient) {
    throw Error("step: no parameter has a gradient. Call zero_grad, backward and step in that order, ",
                "and build the optimiser from the parameters that the model has now.");
  }
  ++steps_;
  finish_step(rate_factor);
}

OnComplete Optimizer::begin_step(double rate_factor) {
  ++steps_;
  std::map<const Node*, Entry*> places;
  for (Entry& entry : entries_) places[entry.weight.origin().node.get()] = &entry;
  return [this, rate_factor, places = std::move(places)](const Node* node) {
    if (!places.contains(node)) return;
    update(*places.at(node), rate_factor);
    fg::zero_grad(places.at(node)->weight);
  };
}

void Optimizer::finish_step(double rate_factor) {
  for (Entry& entry : entries_) {
    update(entry, rate_factor);
    if (!entry.updated) *slot("skipped", entry.name).mutable_data<double>() += 1;
    entry.updated = false;
  }
  waiting_->launch();
}

void Optimizer::update(Entry& entry, double rate_factor) {
  const Tensor gradient = grad(entry.weight);
  if (!gradient.defined()) return;
  const int64_t step = steps_ - static_cast<int64_t>(*slot("skipped", entry.name).data<double>());
  if (step < 1) throw Error("step: the optimiser's state was loaded without its count. Call set_steps too.");
  apply({entry.name, entry.weight, kernels::contiguous(gradient), entry.lr * rate_factor, entry.weight_decay,
         step});
  entry.updated = true;
}

void Optimizer::zero_grad() const {
  for (const Entry& entry : entries_) fg::zero_grad(entry.weight);
}

Adam::Adam(const std::vector<ParameterGroup>& groups, const AdamOptions& options)
    : Optimizer(groups, {"mean", "square"}), options_(options) {
  require_within("beta1", options.beta1, 1);
  require_within("beta2", options.beta2, 1);
  require_within("epsilon", options.epsilon);
}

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

Sgd::Sgd(const std::vector<ParameterGroup>& groups, const SgdOptions& options)
    : Optimizer(groups, {"velocity"}), options_(options) {
  require_within("momentum", options.momentum);
}

void Sgd::apply(Update update) {
  const SgdStep step{update.lr, options_.momentum, update.weight_decay, options_.nesterov};
  waiting_->add(waiting_->sgd, {step, update.gradient, update.weight, {slot("velocity", update.name)}});
}

}  // namespace fg
