#include "autograd/tape.h"

#include <utility>

#include "autograd/node.h"
#include "autograd/ops.h"
#include "engine/kernels.h"
#include "engine/random.h"

namespace fg {
namespace {

thread_local bool recording = true;

// An op is recorded after all its inputs. So when the newest waiting op is taken, every user of its outputs
// has been passed, and their gradients are complete.
void walk_back(const Tensor& y, const Tensor& dy, const OnComplete& complete = {}) {
  const Scoped unrecorded(recording, false);
  auto uses = complete ? uses_behind(y) : std::unordered_map<const Node*, int>();
  const auto finish = [&](Node& node) {
    for (const Origin& source : std::exchange(node.sources, {})) {
      if (complete && source.node && source.node->is_parameter() && --uses[source.node.get()] == 0) {
        complete(source.node.get());
      }
    }
  };

  // <lab 2 walk>
  std::map<uint64_t, std::shared_ptr<Node>, std::greater<>> waiting;
  const auto send = [&](const Origin& to, Tensor gradient) {
    to.node->receive(to.output, std::move(gradient));
    if (!to.node->is_parameter()) waiting.emplace(to.node->order, to.node);
  };
  send(y.origin(), dy);
  while (!waiting.empty()) {
    const std::shared_ptr<Node> node = waiting.extract(waiting.begin()).mapped();
    Grads dxs = node->input_gradients();
    for (size_t i = 0; i < dxs.size(); ++i) {
      if (node->sources[i].node && dxs[i].defined()) send(node->sources[i], std::move(dxs[i]));
    }
    finish(*node);
  }
  // </lab>
}

Tensor as_leaf(Tensor x) {
  x.set_origin({std::make_shared<Node>("parameter", std::vector{x})});
  return x;
}

}  // namespace

bool will_record(const std::vector<Tensor>& inputs) {
  return recording && std::any_of(inputs.begin(), inputs.end(), std::mem_fn(&Tensor::requires_grad));
}

std::vector<Tensor> record_many(const char* name, std::vector<Tensor> values,
                                const std::vector<Tensor>& inputs,
                                std::function<Grads(const Grads&)> backward) {
  check_for_nan(name, inputs, values);
  if (Observer::current != nullptr) {
    for (const Tensor& input : inputs) Observer::current->read.insert(input.storage().get());
  }
  // <lab 2 record>
  std::shared_ptr<Node> node;
  if (will_record(inputs)) {
    node = std::make_shared<Node>(name, values);
    node->backward = std::move(backward);
    for (const Tensor& input : inputs) {
      node->inputs.emplace_back(input);
      node->sources.push_back(input.origin());
    }
  }
  for (int i = 0; i < std::ssize(values); ++i) values[i].set_origin({node, i});
  return values;
  // </lab>
}

Tensor record(const char* name, const Tensor& value, const std::vector<Tensor>& inputs,
              std::function<Grads(const Tensor&)> backward) {
  return record_many(name, {value}, inputs,
                     [f = std::move(backward)](const Grads& dys) { return f(dys[0]); })[0];
}

Tensor parameter(const Tensor& value) {
  kernels::require_alike("parameter", {value});
  return as_leaf(kernels::clone(value));
}

void assign(const Tensor& x, const Tensor& value) {
  kernels::require_same_options("assign", {x, value});
  if (x.requires_grad() && !x.origin().node->is_parameter()) {
    throw Error("assign: the tensor is the result of ", x.origin().node->name, ", and not a parameter. ",
                "To write a part of a parameter, slice its detach().");
  }
  if (broadcast_shapes("assign", x.shape(), value.shape()) != x.shape()) {
    throw ShapeError("assign: a value of shape ", value.shape(), " does not fit into ", x.shape());
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.size(axis) > 1 && x.stride(axis) == 0) {
      throw ShapeError("assign: the tensor is expanded, so its elements share their memory");
    }
  }
  kernels::copy_into(x, value.storage() == x.storage() ? kernels::clone(value) : value);
}

void backward(const Tensor& loss) { backward_reporting(loss, {}); }

void detail::backward_reporting(const Tensor& loss, const OnComplete& complete) {
  if (!loss.requires_grad()) {
    throw Error("backward: the loss depends on no parameter, or was computed under NoGrad. ", kHowToUpdate);
  }
  if (loss.numel() != 1) {
    throw ShapeError("backward: the loss must be one number, not ", loss.shape(), ". Take its sum or mean.");
  }
  walk_back(loss, ones(loss.shape(), loss.options()), complete);
}

Tensor recompute(const std::function<Tensor(const std::vector<Tensor>&)>& f,
                 const std::vector<Tensor>& inputs, const TensorMap& parameters) {
  std::vector<Tensor> read = inputs;
  for (const auto& [name, weight] : parameters) read.push_back(weight);
  if (!will_record(read)) return f(inputs);

  const auto again = [f, inputs, count = read.size(), key = upcoming_random_key()](const Tensor& dy) {
    std::vector<Tensor> leaves = inputs;
    for (Tensor& x : leaves) x = x.requires_grad() ? as_leaf(x) : x;
    const RandomScope same_dropout(key);
    const Scoped record_it(recording, true), second_pass(recomputing, true);
    const Tensor y = f(leaves);
    if (y.requires_grad()) walk_back(y, dy);  // the parameters get their gradients here
    Grads dxs(count);
    std::transform(leaves.begin(), leaves.end(), dxs.begin(), grad);
    return dxs;
  };
  const auto unrecorded = [&] {
    const Scoped record_nothing(recording, false);
    return f(inputs);
  };
  return record("recompute", unrecorded(), read, again);
}

Tensor grad(const Tensor& x) {
  if (!x.requires_grad()) return {};
  const std::lock_guard lock(x.origin().node->grads_mutex);
  return x.origin().node->grads[x.origin().output];
}

void zero_grad(const Tensor& x) {
  if (x.requires_grad()) set_grad(x, {});
}

void set_grad(const Tensor& x, const Tensor& gradient) {
  if (!x.requires_grad()) throw Error("set_grad: the tensor collects no gradient. Make it with parameter().");
  if (gradient.defined() && (gradient.shape() != x.shape() || gradient.options() != x.options())) {
    throw ShapeError("set_grad: the tensor is ", x.dtype(), ' ', x.shape(), " on ", x.device(),
                     ", but the gradient is ", gradient.dtype(), ' ', gradient.shape(), " on ",
                     gradient.device());
  }
  const std::lock_guard lock(x.origin().node->grads_mutex);
  x.origin().node->grads[x.origin().output] = gradient.detach();
}

void keep_grad(const Tensor& x) {
  if (x.requires_grad()) x.origin().node->keeps_grads = true;
}

double clip_grad_norm(const TensorMap& parameters, double limit) {
  if (!(limit >= 0)) throw Error("clip_grad_norm: the limit must not be negative, and is ", limit);
  std::set<const Node*> seen;  // a weight with two names counts once
  std::vector<Tensor> weights;
  Tensor squares;  // stays on the device, so that a GPU is waited for only once
  for (const auto& [name, x] : parameters) {
    const Tensor g = grad(x);
    if (!g.defined() || !seen.insert(x.origin().node.get()).second) continue;
    weights.push_back(x);
    const Tensor own = sum(g * g).to(DType::float64);
    squares = squares.defined() ? squares + own.to(squares.options()) : own;
  }
  const double norm = squares.defined() ? std::sqrt(squares.item()) : 0;
  if (const double scale = limit / (norm + 1e-6); scale < 1) {  // as in PyTorch
    for (const Tensor& x : weights) set_grad(x, scale * grad(x));
  }
  return norm;
}

NoGrad::NoGrad()
    : recording_(recording, recording && Observer::current && Observer::current->ignores_no_grad),
      keeping_prepared_(keeping_prepared, true) {}

}  // namespace fg
