// What the tape is made of. Internal.
#pragma once

#include <mutex>
#include <set>
#include <unordered_map>

#include "autograd/tape.h"
#include "engine/storage.h"

namespace fg {

// A tensor as an op saw it, without keeping its elements alive.
struct TensorInfo {
  explicit TensorInfo(const Tensor& x)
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

// One op on the tape, or a parameter, which is an op with no inputs.
struct detail::Node {
  Node(const char* op, const std::vector<Tensor>& values);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  bool is_parameter() const { return inputs.empty(); }
  void receive(int output, Tensor gradient);  // adds it to grads[output]
  // Lets `add` write into grads[output]. False if there is none yet, or if someone else can see it.
  bool receive_in_place(int output, const std::function<void(const Tensor& total)>& add);
  Grads input_gradients();  // calls `backward` on `grads`, checks the result, and frees both

  const char* name;
  const uint64_t order;  // larger for a later op
  std::vector<TensorInfo> inputs, outputs;
  std::vector<Origin> sources;  // of each input; its node is null if that needs no gradient
  std::function<Grads(const Grads&)> backward;
  Grads grads;             // of each output, so far
  std::mutex grads_mutex;  // threads that walk tapes of their own may meet at a parameter
  bool keeps_grads = false;
  bool replaced = false;  // Module::to has put another parameter in this one's place
};

// How gradcheck looks at a forward pass on this thread.
struct Observer {
  static inline thread_local Observer* current = nullptr;

  bool ignores_no_grad = false;   // a new NoGrad does nothing, which shows whether one is to blame
  std::set<const Storage*> read;  // by any op, recorded or not
};

// What the tape does for a living FindNan.
void check_for_nan(const char* op, const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs);
Grads run_checking_for_nan(const char* op, const std::function<Grads(const Grads&)>& backward,
                           const Grads& dys);

// For the errors that an update by hand can lead to.
inline constexpr const char* kHowToUpdate =
    "If you update a parameter with w = w - 0.1 * grad(w), it becomes the result of an op. Write "
    "assign(w, w - 0.1 * grad(w)) instead.";

// For each node that y depends on, the number of inputs that it feeds on the way.
std::unordered_map<const Node*, int> uses_behind(const Tensor& y);

}  // namespace fg
