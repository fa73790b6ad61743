// Work that the ranks divide among themselves.
#pragma once

#include <functional>

#include "data/json.h"
#include "engine/ranks.h"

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

}  // namespace fg
