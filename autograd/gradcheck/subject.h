// The gradient check, part 1: running f and its backward pass, with the same dropout each time.
#pragma once

#include <bit>
#include <cmath>
#include <deque>

#include "autograd/gradcheck.h"
#include "autograd/node.h"
#include "autograd/ops.h"
#include "engine/kernels.h"
#include "engine/random.h"

namespace fg::checking {

using Values = std::vector<double>;
using Gradients = std::vector<Values>;  // of each input, and last the output's own values

inline constexpr double kDyScale = -1000.1;

inline constexpr const char* kOverwrites = "f overwrites an input, which another op may share";

// Ends the check, and becomes its result.
struct Failure : Error {
  using Error::Error;
  Failure by(double times_allowed) {
    excess = times_allowed;
    return *this;
  }
  double excess = INFINITY;
};

inline double largest_of(const Values& values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

// The root mean square, or 1 for zeros.
inline double scale_of(const Values& values) {
  double length = 0;
  for (const double value : values) length = std::hypot(length, value);
  return length > 1e-100 ? length / std::sqrt(values.size()) : 1;
}

inline void require_finite(const Values& values, const Shape& shape, const std::string& what) {
  for (int64_t i = 0; i < shape.numel(); ++i) {
    if (std::isfinite(values[i])) continue;
    const char* kind = std::isnan(values[i]) ? "NaN" : "infinite";
    throw Failure("element ", shape.position_of(i), " of ", what, " is ", kind);
  }
}

// All their elements, to see later if any was overwritten. Unlike numbers, the bits of a NaN are equal.
inline std::vector<uint64_t> bits_of(Args tensors) {
  std::vector<uint64_t> bits;
  for (const Tensor& x : tensors) {
    for (const double value : x.values()) bits.push_back(std::bit_cast<uint64_t>(value));
  }
  return bits;
}

// The first run of f notes what passes through stop_gradient, and later runs get that back.
struct HeldConstants {
  static inline thread_local HeldConstants* current = nullptr;
  std::vector<Tensor> values;
  size_t next = 0;
};

// The circumstances of one forward and backward pass.
struct Use {
  using Layout = Tensor (*)(const Tensor&);
  Layout of_inputs = kernels::clone;
  Layout of_every_dy = nullptr;
  bool calls_twice = false;  // f also runs on other inputs before the backward pass
  bool ignores_no_grad = false;
};

// f at the point of the check. Its inputs, and then a module's parameters, are one list of float64 tensors.
class Subject {
 public:
  Subject(TensorFunction f, Args given, const NamedTensors& members, const CheckOptions& options)
      : options(options), f_(std::move(f)), given_(given) {
    for (size_t i = 0; i < given.size(); ++i) {
      if (given[i].dtype() != DType::int64) add_input(text("input ", i), given[i], given[0].device());
    }
    given_count_ = inputs.size();
    std::map<const Node*, size_t> places;  // a weight with two names is one input
    for (const auto& [name, member] : members) {
      if (const Node* node = member->origin().node.get()) {
        if (places.emplace(node, inputs.size()).second) add_input(name, *member, member->device());
        parameters_.emplace_back(member, places[node]);
      }
      const DType dtype = member->dtype() == DType::int64 ? DType::int64 : DType::float64;
      restorers_.emplace_back(*member, kernels::clone(member->to(dtype)));
    }

    if (!std::ranges::any_of(inputs, &Tensor::numel)) {
      throw Failure("nothing was measured: the input is empty, or is int64 and takes no gradient");
    }
    const auto before = bits_of(inputs);
    const Tensor output = output_at(inputs);
    if (bits_of(inputs) != before) throw Failure(kOverwrites);
    if (output.numel() == 0) throw Failure("nothing was measured: the output is empty");
    require_float64("f", output.options());
    y = output.values();
    require_finite(y, output.shape(), "the output");

    const RandomScope scope(options.seed, /*batch=*/1);
    w = uniform(output.shape(), -1, 1, {DType::float64}).values();
    for (double& value : w) value += std::copysign(0.5, value);  // near 0, it would leave an output unchecked
    dy = from_values(output.shape(), w, output.options());
    claims = gradients(inputs, dy);
    claims_of_scaled_dy = gradients(inputs, kDyScale * dy);
    if (!compare(output_at(inputs), output, 1e-12)) {
      throw Failure("nothing was measured: f gives other values each time. Draw its random numbers with ",
                    "uniform, normal or dropout, which the check repeats.");
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      require_finite(claims[i], inputs[i].shape(), "the gradient of " + names[i]);
      const double reach = std::max(scale_of(inputs[i].values()), 1.0);
      largest_effect = std::max(largest_effect, largest_of(claims[i]) * reach);
    }
  }

  Tensor output_at(Args all) {
    const NoGrad no_grad;
    return evaluate(all, options.seed);
  }

  // What backward() gives each of `all`, when the output's gradient is `upstream`.
  Gradients gradients(Args all, const Tensor& upstream, const Use& use = {}) {
    std::vector<Tensor> leaves;
    for (const Tensor& x : all) leaves.push_back(parameter(x));
    std::vector<Tensor> arguments = leaves;
    for (size_t i = 0; i < given_count_; ++i) {
      arguments[i] = use.of_inputs(all[i]);
      arguments[i].set_origin(leaves[i].origin());
    }
    const auto before = bits_of(arguments);
    const auto send_upstream = [upstream](const Tensor&) { return Grads{upstream}; };
    const Tensor output = forward(arguments, use);
    const Values output_values = output.values();
    const Tensor g = record("g", zeros({}), {output}, send_upstream);
    if (g.requires_grad()) {
      watch_ops(*g.origin().node, leaves[0].origin().node->order, use);
      const RandomScope repeatable(options.seed, /*batch=*/-1);
      backward(g);
    }
    if (bits_of(arguments) != before) throw Failure(kOverwrites);

    Gradients found;
    for (const Tensor& x : leaves) found.push_back(grad(x).defined() ? grad(x).values() : Values(x.numel()));
    found.push_back(output_values);
    return found;
  }

  // Whether an op of f was given the caller's own tensor, in place of the check's copy.
  bool reads_original(size_t i) const { return observer_.read.contains(originals_[i].get()); }

  const CheckOptions options;
  std::vector<Tensor> inputs;
  std::vector<std::string> names;
  Values y, w;
  Tensor dy;  // w again
  Gradients claims, claims_of_scaled_dy;
  double largest_effect = 0;  // on g, of moving any one element by its input's scale

 private:
  void add_input(const std::string& name, const Tensor& x, Device device) {
    names.push_back(name);
    originals_.push_back(x.storage());
    inputs.push_back(kernels::clone(x.to({DType::float64, device})));
    require_finite(x.values(), x.shape(), name);
  }

  static void require_float64(const std::string& op, Options result) {
    if (result.dtype == DType::float64) return;
    if (result.dtype == DType::int64) throw Failure(op, " gives int64, which takes no gradient");
    throw Failure(op, " gives float32, whose rounding hides a slope. Keep the type of the inputs.");
  }

  Tensor evaluate(Args all, uint64_t seed) {
    const RandomScope of_dropout(seed);
    const Scoped same_constants(HeldConstants::current, &constants_);
    constants_.next = 0;
    for (const auto& [member, place] : parameters_) *member = all[place];
    std::vector<Tensor> arguments = given_;
    size_t next = 0;
    for (Tensor& x : arguments) x = x.dtype() == DType::int64 ? x.to(given_[0].device()) : all[next++];
    return f_(arguments);
  }

  Tensor forward(std::vector<Tensor> arguments, const Use& use) {
    observer_.ignores_no_grad = use.ignores_no_grad;
    const Scoped observed(Observer::current, &observer_);
    const Tensor output = evaluate(arguments, options.seed);
    if (!use.calls_twice) return output;

    // Other values, masks and maxima, for an op that keeps them in one place for all calls.
    for (size_t i = 0; i < given_count_; ++i) {
      Values reversed = inputs[i].values();
      std::ranges::reverse(reversed);
      arguments[i] = 0.99 * parameter(from_values(inputs[i].shape(), reversed, inputs[i].options()));
    }
    try {
      evaluate(arguments, options.seed + 1);
    } catch (const std::exception&) {  // they lie outside f's domain
    }
    return output;
  }

  // Visits each op that f recorded. What is older than `first` is the caller's tape, and is cut off.
  static void watch_ops(Node& last, uint64_t first, const Use& use) {
    std::set<const Node*> seen;
    for (std::vector<Node*> open = {&last}; !open.empty();) {
      Node& node = *open.back();
      open.pop_back();
      for (Origin& source : node.sources) {
        if (source.node && source.node->order < first) source = {};
        if (!source.node || source.node->is_parameter() || !seen.insert(source.node.get()).second) continue;
        watch(*source.node, use);
        open.push_back(source.node.get());
      }
    }
  }

  static void watch(Node& op, const Use& use) {
    require_float64(text("the op '", op.name, "' in f"), op.outputs[0].options);
    op.backward = [inner = op.backward, name = op.name, use](Grads dys) {
      if (use.of_every_dy != nullptr) std::ranges::transform(dys, dys.begin(), use.of_every_dy);
      const auto before = bits_of(dys);
      const Grads dxs = inner(dys);
      if (bits_of(dys) != before) throw Failure("'", name, "' overwrites dy, which another op may share");
      return dxs;
    };
  }

  TensorFunction f_;
  std::vector<Tensor> given_;  // those that are int64 reach f as they are
  size_t given_count_ = 0;     // of the others
  HeldConstants constants_;
  std::vector<std::pair<Tensor*, size_t>> parameters_;  // and their places among the inputs
  std::deque<Scoped<Tensor>> restorers_;                // of the module's own tensors
  std::vector<std::shared_ptr<Storage>> originals_;     // of the inputs
  Observer observer_;
};

}  // namespace fg::checking
