#include "layers/module.h"

#include <utility>

#include "engine/kernels.h"

namespace fg {

Members::Members(Module& root) : modules_{&root} { root.list(*this); }

void Members::add(const std::string& name, Tensor& tensor) {
  if (tensor.defined() && !tensors_.emplace(prefix_ + name, &tensor).second) {
    throw Error("a module lists two tensors as ", prefix_, name);
  }
}

void Members::add(const std::string& name, Module& module) {
  const std::string outer = std::exchange(prefix_, prefix_ + name + '.');
  modules_.push_back(&module);
  module.list(*this);
  prefix_ = outer;
}

TensorMap Module::state() const {
  const Members members(const_cast<Module&>(*this));  // listing changes nothing
  TensorMap state;
  for (const auto& [name, tensor] : members.tensors()) state[name] = *tensor;
  return state;
}

TensorMap Module::parameters() const {
  TensorMap trained = state();
  std::erase_if(trained, [](const auto& entry) { return !entry.second.requires_grad(); });
  return trained;
}

int64_t Module::num_parameters() const {
  int64_t count = 0;
  for (const auto& [name, tensor] : parameters()) count += tensor.numel();
  return count;
}

Options Module::options() const {
  const TensorMap tensors = state();
  return tensors.empty() ? Options() : tensors.begin()->second.options();
}

void Module::load(const TensorMap& values) {
  copy_state(values, state());
}  // NOLINT: it writes through the handles

void Module::to(Options options) {
  const Members members(*this);
  for (const auto& [name, tensor] : members.tensors()) {
    if (tensor->options() == options) continue;
    *tensor = tensor->requires_grad() ? parameter(tensor->to(options)) : tensor->to(options);
  }
}

void Module::freeze() {
  const Members members(*this);
  for (const auto& [name, tensor] : members.tensors()) *tensor = tensor->detach();
}

void Module::set_training(bool training) {
  const Members members(*this);
  for (Module* module : members.modules()) module->training_ = training;
}

void Module::set_recompute(bool recompute) {
  const Members members(*this);
  for (Module* module : members.modules()) module->recompute_ = recompute;
}

Tensor cloned(const Tensor& x) { return x.requires_grad() ? parameter(x) : kernels::clone(x); }

void copy_state(const TensorMap& values, const TensorMap& state) {
  std::vector<std::string> faults;
  for (const auto& [name, tensor] : state) {
    const auto value = values.find(name);
    if (value == values.end()) {
      faults.push_back(name + " is missing");
    } else if (value->second.shape() != tensor.shape()) {
      faults.push_back(text(name, " is ", value->second.shape(), " where ", tensor.shape(), " is needed"));
    }
  }
  for (const auto& [name, value] : values) {
    if (!state.contains(name)) faults.push_back(name + " has no place in the model");
  }
  if (!faults.empty()) {
    throw InputError("the tensors do not fit the settings: ", faults[0],
                     faults.size() > 1 ? text(", and ", faults.size() - 1, " more differ") : "");
  }
  for (const auto& [name, tensor] : state)
    kernels::copy_into(tensor, kernels::convert(values.at(name), tensor.options()));
}

}  // namespace fg
