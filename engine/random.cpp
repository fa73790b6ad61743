#include "engine/random.h"

#include <mutex>
#include <numeric>

#include "engine/kernels.h"

namespace fg {

// Where a thread is in its draws.
struct detail::RandomStream {
  RandomKey upcoming;
  bool has_own_seed = false;
  int64_t seedings_seen = -1;  // calls of manual_seed
};

namespace {

thread_local RandomStream stream;

std::mutex seed_mutex;
int64_t seedings = 0;
RandomKey next_stream;  // Threads count batches down from 0, and so stay clear of those of training.

RandomKey take_stream() {
  const RandomKey first = next_stream;
  --next_stream.batch;
  return first;
}

// A thread with no seed of its own takes a new stream when it first draws after a manual_seed.
RandomKey& upcoming() {
  if (stream.has_own_seed) return stream.upcoming;
  const std::lock_guard lock(seed_mutex);
  if (stream.seedings_seen != seedings) stream = {.upcoming = take_stream(), .seedings_seen = seedings};
  return stream.upcoming;
}

}  // namespace

void manual_seed(uint64_t seed) {
  const std::lock_guard lock(seed_mutex);
  ++seedings;
  next_stream = {.seed = seed};
  stream = {.upcoming = take_stream(), .has_own_seed = true};
}

RandomScope::RandomScope(uint64_t seed, int64_t batch, int64_t first_sample)
    : RandomScope(RandomKey{seed, static_cast<uint32_t>(batch), 0, static_cast<uint32_t>(first_sample)}) {}

RandomScope::RandomScope(const RandomKey& first)
    : stream_(std::make_unique<Scoped<RandomStream>>(stream, RandomStream{first, /*has_own_seed=*/true})) {}
RandomScope::~RandomScope() = default;

void detail::continue_draws_from(RandomKey upcoming) { stream = {upcoming, /*has_own_seed=*/true}; }

RandomKey detail::upcoming_random_key() { return upcoming(); }

RandomKey detail::next_random_key() {
  RandomKey& next = upcoming();
  const RandomKey key = next;
  ++next.site;
  return key;
}

Tensor uniform(const Shape& shape, double low, double high, Options options) {
  if (options.dtype == DType::int64) {
    throw ShapeError("uniform and normal give float32 or float64, not int64");
  }
  Tensor x = kernels::random(fn::Uniform{}, next_random_key(), Tensor(shape, options));
  kernels::map_into(x, fn::Affine{high - low, low}, x, x);
  return x;
}

Tensor normal(const Shape& shape, Options options) {
  const Tensor u = uniform(shape, 0, 1, options);
  const Tensor v = uniform(shape, 0, 1, options);
  return kernels::map(fn::BoxMuller{}, u, v);
}

Tensor permutation(int64_t n) {
  if (n < 0) throw ShapeError("permutation: cannot order ", n, " numbers");
  return from_values({n}, shuffled_order(n, next_random_key().bits(0, 0), /*epoch=*/0));
}

// Fisher-Yates. std::shuffle would give another order with another standard library.
std::vector<int64_t> shuffled_order(int64_t count, uint64_t seed, int64_t epoch) {
  const RandomKey key{seed, static_cast<uint32_t>(epoch), /*site=*/UINT32_MAX};
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[key.bits(0, i) % (i + 1)]);
  return order;
}

}  // namespace fg
