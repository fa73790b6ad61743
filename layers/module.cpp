#include "layers/module.h"

#include <utility>

#include "autograd/node.h"
#include "engine/kernels.h"

namespace fg {
namespace {

bool same_tensor(const Tensor& a, const Tensor& b) {
  return a.address() == b.address() && a.shape() == b.shape() && a.strides() == b.strides() &&
         a.origin().node == b.origin().node;
}

}  // namespace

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

void Members::replace(const std::function<Tensor(const Tensor&)>& change) const {
  std::vector<std::pair<Tensor*, Tensor>> changed;
  for (const auto& entry : tensors_) {
    Tensor* place = entry.second;
    if (place->requires_grad() && !place->origin().node->is_parameter()) {
      throw Error(entry.first, " is computed from a parameter, and a copy would no longer follow it. ",
                  "List the parameter itself, and compute this in the forward pass.");
    }
    const auto is_twin = [&](const auto& earlier) { return same_tensor(*earlier.first, *place); };
    const auto twin = std::find_if(changed.begin(), changed.end(), is_twin);
    const Tensor value = twin == changed.end() ? change(*place) : twin->second;
    changed.emplace_back(place, value);
  }
  for (const auto& [place, value] : changed) *place = value;
}

TensorMap Module::state() const {
  const Members members(const_cast<Module&>(*this));  // listing changes nothing
  TensorMap state;
  for (const auto& [name, tensor] : members.tensors()) state[name] = *tensor;
  return state;
}

TensorMap Module::parameters() const {
  TensorMap trained;
  std::set<const Node*> seen;
  for (const auto& [name, tensor] : state()) {
    if (tensor.requires_grad() && seen.insert(tensor.origin().node.get()).second) trained[name] = tensor;
  }
  return trained;
}

int64_t Module::num_parameters() const {
  int64_t count = 0;
  for (const auto& [name, tensor] : parameters()) count += tensor.numel();
  return count;
}

Options Module::options() const {
  for (const auto& [name, tensor] : state()) {
    if (tensor.dtype() != DType::int64) return tensor.options();
  }
  return {};
}

void Module::load(const TensorMap& values) { copy_state(values, state()); }

void Module::to(const Conversion& change) {
  if (change.dtype == DType::int64) throw Error("to: a module's weights cannot be int64");
  Members(*this).replace([&](const Tensor& x) {
    if (x.dtype() == DType::int64) return x.to({.device = change.device});
    if (!x.requires_grad() || x.options().with(change) == x.options()) return x.to(change);
    const Tensor moved = parameter(x.detach().to(change));
    if (grad(x).defined()) set_grad(moved, grad(x).to(change));
    zero_grad(x);
    x.origin().node->replaced = true;
    return moved;
  });
}

void Module::freeze() { Members(*this).replace(&Tensor::detach); }

void Module::set_training(bool training) {
  const Members members(*this);
  for (Module* module : members.modules()) module->training_ = training;
}

void Module::set_recompute(bool recompute) {
  const Members members(*this);
  for (Module* module : members.modules()) module->recompute_ = recompute;
}

Tensor cloned(const Tensor& x) { return x.requires_grad() ? parameter(x) : kernels::clone(x); }

CheckResult gradcheck(Module& module, const TensorFunction& f, Args inputs, const CheckOptions& options) {
  return detail::gradcheck_with(Members(module).tensors(), f, inputs, options);
}

void copy_state(const TensorMap& values, const TensorMap& state) {
  // A tensor with several names needs a value under only one, since many files hold it only once.
  std::vector<std::string> faults;
  TensorMap copies;  // by the first name of each tensor that has a value
  for (const auto& [name, tensor] : state) {
    const auto source = std::ranges::find_if(state, [&, &x = tensor](const auto& other) {
      return same_tensor(other.second, x) && values.contains(other.first);
    });
    const auto value = values.find(name);
    if (source == state.end()) {
      faults.push_back(name + " is missing");
    } else if (value == values.end()) {
      continue;
    } else if (value->second.shape() != tensor.shape()) {
      faults.push_back(text(name, " is ", value->second.shape(), " where ", tensor.shape(), " is needed"));
    } else if (source->first == name) {
      copies[name] = value->second;
    } else if (values.at(source->first).values() != value->second.values()) {
      faults.push_back(text(source->first, " and ", name, " are one weight, but their values differ"));
    }
  }
  for (const auto& [name, value] : values) {
    const bool is_unused = name.ends_with("num_batches_tracked");  // PyTorch's BatchNorm has this counter
    if (!state.contains(name) && !is_unused) faults.push_back(name + " has no place in the model");
  }
  if (!faults.empty()) {
    throw InputError("the tensors to load do not fit: ", faults[0],
                     faults.size() > 1 ? text(", and ", faults.size() - 1, " more differ") : "");
  }

  // A value may be a view of a tensor that is about to be overwritten.
  for (auto& [name, value] : copies) {
    for (const auto& [other, tensor] : state) {
      if (value.storage() == tensor.storage()) value = kernels::clone(value);
    }
  }
  for (const auto& [name, value] : copies) {
    kernels::copy_into(state.at(name), kernels::convert(value, state.at(name).options()));
  }
}

}  // namespace fg
