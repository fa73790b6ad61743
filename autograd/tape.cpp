#include "autograd/tape.h"

#include <atomic>
#include <unordered_map>
#include <utility>

#include "engine/kernels.h"
#include "engine/random.h"
#include "engine/storage.h"

namespace fg {
namespace {

thread_local bool recording = true;
std::atomic<uint64_t> nodes_made = 0;

// A tensor as an op saw it, without keeping its elements alive.
struct Port {
  explicit Port(const Tensor& x)
      : shape(x.shape()),
        options(x.options()),
        storage(x.storage()),
        version(x.defined() ? x.storage()->version() : 0) {}

  bool was_overwritten() const {
    const auto live = storage.lock();
    return live && live->version() != version;
  }

  Shape shape;
  Options options;
  std::weak_ptr<Storage> storage;
  uint64_t version;
};

}  // namespace

// One op on the tape, or a parameter, which is an op with no inputs.
struct Node {
  Node(const char* op, const std::vector<Tensor>& values)
      : name(op), outputs(values.begin(), values.end()), grads(values.size()) {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  // Left to itself, each node would destroy its source, and a long chain would overflow the stack.
  ~Node() {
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

  const char* name;
  const uint64_t order = nodes_made++;
  std::vector<Port> inputs, outputs;
  std::vector<Origin> sources;  // of each input
  std::function<Grads(const Grads&)> backward;
  Grads grads;  // of each output, so far
  bool keeps_grads = false;
};

namespace {

// Adds in place when no one else can see the total.
void accumulate(Tensor& total, Tensor part) {
  const auto exclusive = [](const Tensor& x) { return x.storage().use_count() == 1 && x.is_contiguous(); };
  if (!total.defined()) {
    total = std::move(part);
    return;
  }
  if (!exclusive(total)) std::swap(total, part);
  if (exclusive(total)) {
    kernels::map_into(total, fn::Add{}, total, part);
  } else {
    total = kernels::map(fn::Add{}, total, part);
  }
}

void require_unchanged(const Node& node) {
  if (!node.backward) {
    throw Error("backward: ", node.name,
                " was already walked back, and has freed what it saved. Run the forward pass again.");
  }
  for (const auto* ports : {&node.inputs, &node.outputs}) {
    if (std::any_of(ports->begin(), ports->end(), std::mem_fn(&Port::was_overwritten))) {
      throw Error("backward: an input or output of ", node.name, " was overwritten after the forward pass. ",
                  "Call backward before changing tensors in place, as an optimiser step does.");
    }
  }
}

Grads input_gradients(Node& node) {
  require_unchanged(node);
  Grads dys = node.keeps_grads ? node.grads : std::exchange(node.grads, Grads(node.grads.size()));
  for (size_t i = 0; i < dys.size(); ++i) {
    if (!dys[i].defined()) dys[i] = zeros(node.outputs[i].shape, node.outputs[i].options);
  }
  Grads dxs = std::exchange(node.backward, nullptr)(dys);
  if (dxs.size() != node.inputs.size()) {
    throw ShapeError("backward: ", node.name, " has ", node.inputs.size(), " inputs but returned ",
                     dxs.size(), " gradients");
  }
  for (size_t i = 0; i < dxs.size(); ++i) {
    const Port& input = node.inputs[i];
    if (!dxs[i].defined()) continue;
    if (dxs[i].shape() != input.shape || dxs[i].options() != input.options) {
      throw ShapeError("backward: input ", i, " of ", node.name, " is ", input.options.dtype, " ",
                       input.shape, ", but its gradient is ", dxs[i].dtype(), " ", dxs[i].shape(),
                       ". The gradient of a broadcast input must be summed back to its shape.");
    }
    dxs[i].set_origin({});
  }
  return dxs;
}

// How many inputs of ops behind y each node is.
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

// An op is recorded after all its inputs. So when the newest waiting op is taken, every user of its outputs
// has been passed, and their gradients are complete.
void walk_back(const Tensor& y, const Tensor& dy, const OnComplete& complete = {}) {
  const NoGrad no_grad;
  std::unordered_map<const Node*, int> uses;
  if (complete) uses = uses_behind(y);
  std::map<uint64_t, std::shared_ptr<Node>, std::greater<>> waiting;
  const auto send = [&](const Origin& to, Tensor gradient) {
    accumulate(to.node->grads[to.output], std::move(gradient));
    if (!to.node->inputs.empty()) waiting.emplace(to.node->order, to.node);
  };

  send(y.origin(), dy);
  while (!waiting.empty()) {
    const std::shared_ptr<Node> node = waiting.extract(waiting.begin()).mapped();
    Grads dxs = input_gradients(*node);
    for (size_t i = 0; i < dxs.size(); ++i) {
      const Node* source = node->sources[i].node.get();
      if (source == nullptr) continue;
      if (dxs[i].defined()) send(node->sources[i], std::move(dxs[i]));
      if (complete && source->inputs.empty() && --uses[source] == 0) complete(source);
    }
    node->sources.clear();
  }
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
}

Tensor record(const char* name, const Tensor& value, const std::vector<Tensor>& inputs,
              std::function<Grads(const Tensor&)> backward) {
  return record_many(name, {value}, inputs,
                     [f = std::move(backward)](const Grads& dys) { return f(dys[0]); })[0];
}

Tensor parameter(const Tensor& value) { return as_leaf(kernels::clone(value)); }

void backward(const Tensor& loss) { backward_reporting(loss, {}); }

void backward_reporting(const Tensor& loss, const OnComplete& complete) {
  if (!loss.requires_grad()) {
    throw Error("backward: the loss depends on no parameter, or was computed under NoGrad");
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
    recording = true;  // walk_back, which called this, restores it
    const Tensor y = f(leaves);
    recording = false;
    if (y.requires_grad()) walk_back(y, dy);  // the parameters get their gradients here
    Grads dxs(count);
    std::transform(leaves.begin(), leaves.end(), dxs.begin(), grad);
    return dxs;
  };
  const auto unrecorded = [&] {
    const NoGrad no_grad;
    return f(inputs);
  };
  return record("recompute", unrecorded(), read, again);
}

Tensor grad(const Tensor& x) {
  return x.requires_grad() ? x.origin().node->grads[x.origin().output] : Tensor();
}

void zero_grad(const Tensor& x) { set_grad(x, {}); }

void set_grad(const Tensor& x, const Tensor& gradient) {
  if (x.requires_grad()) x.origin().node->grads[x.origin().output] = gradient;
}

void keep_grad(const Tensor& x) {
  if (x.requires_grad()) x.origin().node->keeps_grads = true;
}

NoGrad::NoGrad() : was_recording_(std::exchange(recording, false)) {}
NoGrad::~NoGrad() { recording = was_recording_; }

}  // namespace fg
