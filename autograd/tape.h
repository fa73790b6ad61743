// The tape. An op computes its value at once, and records a function that turns the gradient of its output
// into the gradients of its inputs. backward() calls those functions, newest first.
#pragma once

#include <functional>

#include "engine/tensor.h"

namespace fg {

// One gradient for each input, in its shape. An undefined tensor stands for "none needed".
using Grads = std::vector<Tensor>;

// Returns `value` as the output of an op on `inputs`. This is all it takes to write an op of your own:
//   return record("square", x * x, {x}, [x](const Tensor& dy) { return Grads{2 * x * dy}; });
// `backward` runs with recording off. `name` is a literal, for error messages.
Tensor record(const char* name, const Tensor& value, const std::vector<Tensor>& inputs,
              std::function<Grads(const Tensor& dy)> backward);

// The same for an op with several outputs. An output that the loss does not use gets a gradient of zeros.
std::vector<Tensor> record_many(const char* name, std::vector<Tensor> values,
                                const std::vector<Tensor>& inputs,
                                std::function<Grads(const Grads& dys)> backward);

// Whether an op on these inputs would be recorded. If not, it need save nothing.
bool will_record(const std::vector<Tensor>& inputs);

// f(inputs), as one op that saves only its inputs. Its backward pass runs f again, with the same dropout,
// which trades time for memory. `parameters` are all others that f reads.
Tensor recompute(const std::function<Tensor(const std::vector<Tensor>&)>& f,
                 const std::vector<Tensor>& inputs, const TensorMap& parameters);

// A copy of `value` that collects a gradient.
Tensor parameter(const Tensor& value);

// Overwrites the elements of x off the tape, for an update by hand: assign(w, w - 0.1 * grad(w)).
// `value` is broadcast. Every handle of x sees the change, and its gradient stays until zero_grad.
void assign(const Tensor& x, const Tensor& value);

// Adds d loss / d x to the gradient of every parameter x that `loss`, a single number, depends on.
// Each op frees what it saved as it is passed, so a forward pass can be walked back once.
void backward(const Tensor& loss);

Tensor grad(const Tensor& x);  // undefined if none has arrived
void zero_grad(const Tensor& x);
void set_grad(const Tensor& x, const Tensor& gradient);
void keep_grad(const Tensor& x);  // makes grad(x) work for the output of an op too

// Scales all the gradients alike, so that together they have a length of at most `limit`. Gives it as it was.
double clip_grad_norm(const TensorMap& parameters, double limit);

// While one lives, nothing on this thread is recorded, and each weight is packed for its products only once.
class NoGrad {
 public:
  NoGrad();

 private:
  detail::Scoped<bool> recording_, keeping_prepared_;
};

namespace detail {

// True while `recompute` runs its function again. Running statistics must not count that pass.
inline thread_local bool recomputing = false;

// backward(), which also calls `complete` with each parameter's origin().node as soon as no op is left
// to add to it.
using OnComplete = std::function<void(const Node* parameter)>;
void backward_reporting(const Tensor& loss, const OnComplete& complete);

}  // namespace detail
}  // namespace fg
