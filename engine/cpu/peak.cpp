#include <chrono>
#include <numeric>

#include "engine/cpu/gemm.h"
#include "engine/cpu/parallel.h"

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

}  // namespace

double measure_peak_gflops() {
  double best = 0;
  for (int attempt = 0; attempt < 20; ++attempt) {
    std::vector<double> flops(num_threads());
    const volatile float seed = 0.5F;
    const auto start = std::chrono::steady_clock::now();
    parallel_tasks(num_threads(), [&](int64_t thread) {
      with_isa([&]<class Set>(Set) { flops[thread] = multiply_add_burst<Set>(seed); });
    });
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    best = std::max(best, std::accumulate(flops.begin(), flops.end(), 0.0) / seconds.count() / 1e9);
  }
  return best;
}

}  // namespace fg::cpu
