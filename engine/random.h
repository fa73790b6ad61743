// Random tensors and orders. Each draw follows from the seed and from how many draws came before it.
#pragma once

#include "engine/tensor.h"

namespace fg {

// Restarts the draws from `seed`. Threads that have not called it follow it too, each with numbers of its
// own.
void manual_seed(uint64_t seed);

namespace detail {
struct RandomKey;
struct RandomStream;
}  // namespace detail

// While it lives, this thread's draws are those of one part of one batch, whatever was drawn before.
class RandomScope {
 public:
  explicit RandomScope(uint64_t seed, int64_t batch = 0, int64_t first_sample = 0);
  explicit RandomScope(const detail::RandomKey& first);
  ~RandomScope();

 private:
  std::unique_ptr<detail::Scoped<detail::RandomStream>> stream_;
};

Tensor uniform(const Shape& shape, double low = 0, double high = 1, Options options = {});
Tensor normal(const Shape& shape, Options options = {});

Tensor permutation(int64_t n);  // 0 ... n - 1 in a random order, as int64 on the CPU

// 0 ... count - 1 in an order that follows from the seed and the epoch alone.
std::vector<int64_t> shuffled_order(int64_t count, uint64_t seed, int64_t epoch);

}  // namespace fg
