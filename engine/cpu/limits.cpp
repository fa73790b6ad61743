
#include <chrono>
#include <numeric>

#include "engine/cpu/parallel.h"
#include "engine/random.h"

namespace fg::cpu {
namespace {

// As many independent chains as the GEMM has, to hide the latency of a multiply-add. Returns the operations.
template <class Set>
double multiply_add_burst(float seed) {
  using Vector = typename VectorOf<float, Set>::Type;
  constexpr int kChains = 6 * Set::kTileVectors, kRounds = 1 << 21;
  volatile float sink = 0;
  Set::run([&] {
    Vector chains[kChains];
    for (int i = 0; i < kChains; ++i) chains[i] = Vector{} + seed * static_cast<float>(i);
    const Vector factor = Vector{} + seed, term = factor + 1;
    for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 24
      for (Vector& chain : chains) chain = chain * factor + term;
    }
    Vector total = {};
    for (const Vector& chain : chains) total += chain;
    for (size_t lane = 0; lane < sizeof(Vector) / sizeof(float); ++lane) sink = sink + total[lane];
  });
  return 2.0 * kChains * kRounds * sizeof(Vector) / sizeof(float);
}

// Several streams at once keep more of the memory's queues busy than one does. Returns the bytes.
template <class Set>
double read_burst(const float* memory, int64_t count) {
  using Vector = typename VectorOf<float, Set>::Type;
  constexpr int kStreams = 4, kLanes = sizeof(Vector) / sizeof(float);
  volatile float sink = 0;
  Set::run([&] {
    Vector totals[kStreams] = {}, next;
    for (int64_t i = 0; i < count / kStreams; i += kLanes) {
      for (int stream = 0; stream < kStreams; ++stream) {
        load(next, memory + stream * (count / kStreams) + i);
        totals[stream] += next;
      }
    }
    for (const Vector& total : totals) sink = sink + total[0];
  });
  return static_cast<double>(count * sizeof(float));
}

// Billions a second of what burst(Set, thread) counts.
template <class Burst>
double best_rate(int attempts, const Burst& burst) {
  double best = 0;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    std::vector<double> done(num_threads());
    const auto start = std::chrono::steady_clock::now();
    parallel_tasks(num_threads(),
                   [&](int64_t thread) { with_isa([&](auto set) { done[thread] = burst(set, thread); }); });
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    best = std::max(best, std::accumulate(done.begin(), done.end(), 0.0) / seconds.count() / 1e9);
  }
  return best;
}

}  // namespace

double measure_peak_gflops() {
  const volatile float seed = 0.5F;
  return best_rate(20, [&]<class Set>(Set, int64_t) { return multiply_add_burst<Set>(seed); });
}

double measure_read_gbps() {
  const int64_t share = (int64_t{1} << 27) / num_threads() / 1024 * 1024;  // of 512 MiB
  const Tensor memory = uniform({num_threads(), share});
  return best_rate(8, [&]<class Set>(Set, int64_t thread) {
    return read_burst<Set>(memory.data<float>() + thread * share, share);
  });
}

}  // namespace fg::cpu
