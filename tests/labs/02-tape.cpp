#include "autograd/node.h"
#include "tests/labs/grader.h"

namespace fg::lab::of_tape {

void records() {
  const Tensor x = parameter(normal({3}, kExact)), constant = normal({roll(4, 7)}, kExact);
  const auto op = [](Args inputs) {
    return record_many("op", {ones({2}), ones({5})}, inputs, [](const Grads&) { return Grads(); });
  };
  const std::vector<Tensor> y = op({constant, x});
  const Node* node = y.at(0).origin().node.get();
  require(node != nullptr && y.at(1).origin().node.get() == node,
          "both outputs of an op must have its node as their origin");
  require(y[0].origin().output == 0 && y[1].origin().output == 1,
          "an origin says which output of its node the tensor is");
  require(node->backward != nullptr, "the node must keep the backward function");
  require(node->inputs.size() == 2 && node->sources.size() == 2,
          "a node has a port and a source for every input, constants too");
  require(node->inputs[0].shape == constant.shape() && !node->sources[0].node &&
              node->sources[1].node == x.origin().node,
          "the ports and sources must be those of the inputs, in order");
  require(!op({constant})[0].requires_grad(), "an op on constants must not be recorded");
  const NoGrad no_grad;
  require(!op({x})[0].requires_grad(), "nothing may be recorded under NoGrad");
  require(!record("same", x, {x}, {}).requires_grad(),
          "a value that is not recorded must lose the origin that it came with");
}

void receives() {
  const Tensor a = normal({roll(2, 6)}, kExact), b = normal(a.shape(), kExact);
  const Values before = a.values(), other = b.values();
  Node node("op", {a, a});
  node.receive(1, a);
  require(!node.grads[0].defined(), "only the named output gets the gradient");
  require_close(node.grads[1], a, "the first gradient");
  node.receive(1, b);
  node.receive(1, b);
  require(a.values() == before && b.values() == other,
          "a gradient was changed in place, though another tensor shares its memory");
  require_close(node.grads[1], a + 2 * b, "the sum of three gradients");
}

void walks() {
  const Tensor x = parameter(normal({roll(2, 6)}, kExact)), y = exp(x);
  backward(sum(3 * y + ones({1}, kExact)));
  require_close(grad(x), 3 * y, "the gradient of sum(3 exp(x) + 1)");

  const std::vector<Tensor> halves = split(x, 0, {1, x.numel() - 1});
  zero_grad(x);
  backward(sum(halves[1]));
  require(grad(x).defined() && grad(x).values()[0] == 0 && grad(x).values()[1] == 1,
          "a gradient must go to the output that its origin names");
  backward(record("gives none", ones({}, kExact), {x}, [](const Tensor&) { return Grads(1); }));
}

// Each level doubles the paths, so only a walk that takes an op once,
// when all its users are done, gets through.
void shares() {
  const Tensor x = parameter(normal({2}, kExact));
  const int64_t depth = roll(30, 40);
  Tensor y = x;
  for (int64_t level = 0; level < depth; ++level) y = level % 2 == 0 ? y + 0.5 * y : 0.25 * (2 * y) + y;
  backward(sum(y));
  require_close(grad(x), full({2}, std::pow(1.5, depth), kExact),
                "the gradient through tensors that are used twice");

  zero_grad(x);
  y = x;
  for (int step = 0; step < 50000; ++step) y = y + 1;
  backward(sum(y));
  require_close(grad(x), ones({2}, kExact), "the gradient through 50,000 ops");
}

const Lab kLab({
    {"record", 25, records,
     "make a node only if will_record(inputs), but set the origin of every value either way."},
    {"receive", 20, receives, "gradients add up. kernels::map(fn::Add{}, a, b) gives a new tensor."},
    {"walk", 20, walks,
     "skip an input whose source has no node, or whose gradient is undefined. A parameter is never walked."},
    {"order", 20, shares,
     "always take the waiting node with the largest `order`, each node once, and without recursion."},
    {"train", 15, [] { train_on_rings(kExact); }, "this runs on all the tasks above."},
});

}  // namespace fg::lab::of_tape
