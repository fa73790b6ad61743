// Work that the ranks divide among themselves.
#pragma once

#include <functional>
#include "data/json.h"
#include "engine/ranks.h"
#include "layers/module.h"

namespace fg {

inline bool is_own(int64_t task) { return task % ranks::place().count == ranks::place().rank; }

// One rank runs make(task), which gives float32 tensors on the CPU. Every rank then gets use(task, tensors),
// in the order of the tasks.
void share_out(int64_t tasks, const std::function<std::vector<Tensor>(int64_t)>& make,
               const std::function<void(int64_t, const std::vector<Tensor>&)>& use);

// Throws InputError unless all ranks have the same `value` of `what`.
void require_agreement(const std::string& what, int64_t value);

// The same for each member of an object, and for a model's weights.
void require_same_on_all_ranks(const Json& facts);
void require_same_weights(const TensorMap& weights);

// Sums a model's gradients over the ranks, in buckets that leave while the backward pass is still running.
//
// All ranks must send the same buckets in the same order, even one whose share of the batch is empty. So the
// buckets are laid out once, in the order in which rank 0 saw the gradients finish in its first step.
class GradientExchange {
 public:
  // Gives every rank the weights of rank 0.
  explicit GradientExchange(const Module& model);

  // For backward_reporting, in the last backward pass of a step.
  void complete(const detail::Node* parameter);

  // Sends what is left, and `others`, which are summed in place.
  // Each gradient is then that of the whole batch.
  void finish(std::vector<Tensor> others);

 private:
  struct Entry {
    std::string name;
    Tensor weight;
    int64_t finished = 0;  // its place among this step's complete gradients, from 1
    bool sent = false;     // it has a bucket
  };

  void lay_out();
  void send_next();

  Options options_;
  std::vector<Entry> entries_;
  std::vector<std::vector<size_t>> buckets_;
  std::vector<Tensor> under_way_;
  int64_t finished_ = 0;
};

}  // namespace fg
