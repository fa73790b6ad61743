// A module is a struct of tensors and other modules that can list them by name. The names are the keys of a
// weights file. Like a tensor, a copy of a module shares its weights; cloned() gives it its own.
#pragma once

#include <concepts>
#include <optional>
#include <tuple>

#include "autograd/gradcheck.h"

namespace fg {

class Members;

namespace detail {
inline thread_local int64_t modules_copied = 0;  // so that Sequential can see a layer inside a lambda
}

class Module {
 public:
  Module() = default;
  Module(const Module& other) : training_(other.training_), recompute_(other.recompute_) {
    ++detail::modules_copied;
  }
  Module& operator=(const Module&) = default;
  virtual ~Module() = default;

  // Calls members.add(name, member) for every tensor and module in it, Dropout included.
  virtual void list(Members& members) = 0;

  TensorMap state() const;       // every tensor
  TensorMap parameters() const;  // those that collect a gradient; one with two names is there once
  int64_t num_parameters() const;
  Options options() const;  // the type and device of its tensors

  // Copies values in. The names and shapes must be those of state(), but a tied weight needs only one name.
  void load(const TensorMap& values);

  // Replaces every tensor that it changes, so build an optimiser afterwards. One that was built before
  // throws.
  void to(const Conversion& change);
  template <std::same_as<DType> Type>
  void to(Type dtype) {
    to({.dtype = dtype});
  }
  void to(Device device) { to({.device = device}); }
  void to(std::nullptr_t) = delete;  // as for a tensor

  // Makes every tensor a constant. Do it before building an optimiser.
  void freeze();

  // Dropout acts only in training, which is the mode of a new module.
  void set_training(bool training);
  bool training() const { return training_; }

  // A block that is called with maybe_recompute then keeps only its inputs for the backward pass.
  void set_recompute(bool recompute);
  bool recomputes() const { return recompute_; }

 private:
  bool training_ = true, recompute_ = false;
};

// block(x, others...), recomputed in the backward pass if the block is set to be.
template <std::derived_from<Module> Block, class... Others>
Tensor maybe_recompute(const Block& block, const Tensor& x, const Others&... others) {
  if (!block.recomputes()) return block(x, others...);
  const auto run = [block](const std::vector<Tensor>& inputs) {
    std::array<Tensor, 1 + sizeof...(Others)> arguments;
    std::copy(inputs.begin(), inputs.end(), arguments.begin());
    return std::apply(block, arguments);
  };
  return recompute(run, {x, others...}, block.parameters());
}

// The members of a module and of all the modules in it, under dotted names.
class Members {
 public:
  explicit Members(Module& root);

  void add(const std::string& name, Tensor& tensor);
  void add(const std::string& name, Module& module);

  template <class M>
  void add(const std::string& name, std::optional<M>& module) {
    if (module) add(name, *module);
  }

  template <class M>
  void add(const std::string& name, std::vector<M>& modules) {
    for (size_t i = 0; i < modules.size(); ++i) add(text(name, '.', i), modules[i]);
  }

  // Puts change(x) in the place of each tensor x. One that has several names stays one tensor.
  void replace(const std::function<Tensor(const Tensor&)>& change) const;

  const std::map<std::string, Tensor*>& tensors() const { return tensors_; }
  const std::vector<Module*>& modules() const { return modules_; }

 private:
  std::string prefix_;
  std::map<std::string, Tensor*> tensors_;
  std::vector<Module*> modules_;
};

// A copy of x with storage of its own, and a gradient of its own if x has one.
Tensor cloned(const Tensor& x);

template <std::derived_from<Module> M>
M cloned(M module) {
  Members(module).replace([](const Tensor& x) { return cloned(x); });
  return module;
}

// Checks the gradients of the module's parameters too. f must use the module itself, and not a copy:
//   gradcheck(layer, [&](Args a) { return layer(a[0]); }, {normal({3, 5})})
// The module is float64 while the check runs, and is then as it was.
CheckResult gradcheck(Module& module, const TensorFunction& f, Args inputs, const CheckOptions& options = {});

// Copies each tensor of `values` into the tensor of that name in `state`. If any name or shape differs, it
// throws InputError and copies nothing.
void copy_state(const TensorMap& values, const TensorMap& state);

}  // namespace fg
