#include "autograd/node.h"

#include <atomic>
#include <utility>

#include "engine/kernels.h"

namespace fg {
namespace {

std::atomic<uint64_t> nodes_made = 0;

bool exclusive(const Tensor& x) { return x.storage().use_count() == 1 && x.is_contiguous(); }

void require_unchanged(const Node& node) {
  if (node.is_parameter()) throw Error("backward: a parameter only collects a gradient, and is never walked");
  if (!node.backward) {
    throw Error("backward: ", node.name,
                " was already walked back, and has freed what it saved. Run the forward pass again. ",
                "If you carry a value from one step of training to the next, such as a recurrent state, "
                "detach() it. ",
                kHowToUpdate);
  }
  for (const auto* tensors : {&node.inputs, &node.outputs}) {
    if (std::any_of(tensors->begin(), tensors->end(), std::mem_fn(&TensorInfo::was_overwritten))) {
      throw Error("backward: an input or output of ", node.name, " was overwritten after the forward pass. ",
                  "Call backward before changing tensors in place, as an optimiser step does.");
    }
  }
}

}  // namespace

Node::Node(const char* op, const std::vector<Tensor>& values)
    : name(op), order(nodes_made++), outputs(values.begin(), values.end()), grads(values.size()) {}

// Left to itself, each node would destroy its source, and a long chain would overflow the stack.
Node::~Node() {
  backward = nullptr;
  while (!sources.empty()) {
    const std::shared_ptr<Node> source = std::move(sources.back().node);
    sources.pop_back();
    if (source.use_count() != 1) continue;
    source->backward = nullptr;
    std::move(source->sources.begin(), source->sources.end(), std::back_inserter(sources));
    source->sources.clear();
  }
}

// It may add in place only where no one else can see the result.
void Node::receive(int output, Tensor gradient) {
  const std::lock_guard lock(grads_mutex);
  Tensor& total = grads[output];
  // A gradient that grad() shows has memory of its own, so that clipping it in place changes no other.
  const bool is_shown = is_parameter() || keeps_grads;
  if (is_shown && !total.defined() && !exclusive(gradient)) gradient = kernels::clone(gradient);
  // <lab 2 receive>
  if (!total.defined()) {
    total = std::move(gradient);
    return;
  }
  if (!exclusive(total)) std::swap(total, gradient);
  if (exclusive(total)) {
    kernels::map_into(total, fn::Add{}, total, gradient);
  } else {
    total = kernels::map(fn::Add{}, total, gradient);
  }
  // </lab>
}

bool Node::receive_in_place(int output, const std::function<void(const Tensor&)>& add) {
  const std::lock_guard lock(grads_mutex);
  if (!grads[output].defined() || !exclusive(grads[output])) return false;
  add(grads[output]);
  return true;
}

Grads Node::input_gradients() {
  require_unchanged(*this);
  Grads dys = keeps_grads ? grads : std::exchange(grads, Grads(grads.size()));
  for (size_t i = 0; i < dys.size(); ++i) {
    if (!dys[i].defined()) dys[i] = zeros(outputs[i].shape, outputs[i].options);
  }
  Grads dxs = run_checking_for_nan(name, std::exchange(backward, nullptr), dys);
  if (dxs.size() != inputs.size()) {
    throw ShapeError("backward: ", name, " has ", inputs.size(), " inputs but returned ", dxs.size(),
                     " gradients");
  }
  for (size_t i = 0; i < dxs.size(); ++i) {
    const TensorInfo& input = inputs[i];
    if (!dxs[i].defined()) continue;
    if (dxs[i].shape() != input.shape || dxs[i].options() != input.options) {
      throw ShapeError("backward: input ", i, " of ", name, " is ", input.options.dtype, " ", input.shape,
                       ", but its gradient is ", dxs[i].dtype(), " ", dxs[i].shape(),
                       ". The gradient of a broadcast input must be summed back to its shape.");
    }
    dxs[i].set_origin({});
  }
  return dxs;
}

std::unordered_map<const Node*, int> uses_behind(const Tensor& y) {
  std::unordered_map<const Node*, int> uses;
  for (std::vector<const Node*> open = {y.origin().node.get()}; !open.empty();) {
    const Node* node = open.back();
    open.pop_back();
    for (const Origin& source : node->sources) {
      if (source.node && ++uses[source.node.get()] == 1) open.push_back(source.node.get());
    }
  }
  return uses;
}

}  // namespace fg
