// Random tensors and orders. Each draw follows from the seed and from how many draws came before it.
#pragma once

#include "engine/philox.h"
#include "engine/tensor.h"

namespace fg {

// Restarts the draws from `seed`. Threads that have not called it follow it too, each with numbers of its
// own.
void manual_seed(uint64_t seed);

namespace detail {

// Where a thread is in its draws.
struct RandomStream {
  RandomKey upcoming;
  bool has_own_seed = false;
  int64_t seedings_seen = -1;  // calls of manual_seed
};

RandomKey next_random_key();
RandomKey upcoming_random_key();  // the same, without using it up

}  // namespace detail

// While it lives, this thread's draws are those of one part of one batch, whatever was drawn before.
class RandomScope : detail::Scoped<detail::RandomStream> {
 public:
  explicit RandomScope(uint64_t seed, int64_t batch = 0, int64_t first_sample = 0);
  explicit RandomScope(detail::RandomKey first);
};

Tensor uniform(const Shape& shape, double low = 0, double high = 1, Options options = {});
Tensor normal(const Shape& shape, Options options = {});

// 0 ... count - 1 in an order that follows from the seed and the epoch alone.
std::vector<int64_t> shuffled_order(int64_t count, uint64_t seed, int64_t epoch);

}  // namespace fg
