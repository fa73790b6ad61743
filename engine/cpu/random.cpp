#include "engine/cpu/random.h"

#include <utility>

#include "engine/cpu/parallel.h"
#include "engine/dispatch.h"

namespace fg::cpu {
namespace {

template <class F, class T>
void random_plain(F f, RandomKey key, int64_t samples, int64_t width, const T* x, T* out) {
  for (int64_t sample = 0; sample < samples; ++sample) {
    for (int64_t i = 0; i < width; ++i) {
      out[sample * width + i] = f(x[sample * width + i], key.word(sample, i));
    }
  }
}

// A 64-bit lane holds a word in its lower half, and may have anything in its upper half: only lower halves
// are multiplied. This is `philox`, lane by lane.
template <class Set>
class VectorPhilox {
 public:
  using Wide = typename VectorOf<uint64_t, Set>::Type;
  static constexpr int kLanes = Set::kVectorBytes / 8, kChains = 4;  // independent chains hide the latency
  static constexpr int kWords = 4 * kLanes * kChains;

  static void draw(RandomKey key, uint32_t sample, uint32_t first_quad, uint32_t* words) {
    Wide quads = {}, a[kChains] = {}, b[kChains] = {}, c[kChains] = {}, d[kChains] = {};
    for (int lane = 0; lane < kLanes; ++lane) quads[lane] = lane;
    for (int i = 0; i < kChains; ++i) {
      a[i] += quads + (first_quad + i * kLanes);
      b[i] += key.first_sample + sample;
      c[i] += key.site;
      d[i] += key.batch;
    }
    Wide key_low = {}, key_high = {};
    key_low += key.seed;
    key_high += key.seed >> 32;
    for (int round = 0; round < kPhiloxRounds;
         ++round, key_low += kPhiloxStepLow, key_high += kPhiloxStepHigh) {
#pragma GCC unroll 4
      for (int i = 0; i < kChains; ++i) {
        Wide first, second;
        Set::multiply_low_halves(first, a[i], Wide{} + kPhiloxFactorA);
        Set::multiply_low_halves(second, c[i], Wide{} + kPhiloxFactorC);
        a[i] = second >> 32 ^ b[i] ^ key_low;
        b[i] = second;
        c[i] = first >> 32 ^ d[i] ^ key_high;
        d[i] = first;
      }
    }
    for (int i = 0; i < kChains; ++i) {
      interleave((a[i] & UINT32_MAX) | b[i] << 32, (c[i] & UINT32_MAX) | d[i] << 32, words + 4 * kLanes * i,
                 std::make_index_sequence<kLanes>{});
    }
  }

 private:
  template <size_t... Lane>
  static void interleave(const Wide& ab, const Wide& cd, uint32_t* words, std::index_sequence<Lane...>) {
    Wide first, second;
    shuffle<(Lane / 2 + Lane % 2 * kLanes)...>(first, ab, cd);
    shuffle<(kLanes / 2 + Lane / 2 + Lane % 2 * kLanes)...>(second, ab, cd);
    store(words, first);
    store(words + 2 * kLanes, second);
  }
};

template <class F, class T>
void random_tuned(F f, RandomKey key, int64_t samples, int64_t width, const T* x, T* out) {
  using kRandomChunk;
  const int64_t chunks = ceil_div(width, kRandomChunk);
  parallel_rows(samples * chunks, 2 * std::min(width, kRandomChunk), [=](int64_t index) {
    const int64_t sample = index / chunks, first = index % chunks * kRandomChunk, at = sample * width + first;
    const int64_t count = std::min(kRandomChunk, width - first);
    uint32_t words[kRandomChunk];
    draw_words(key, sample, first / 4, count, words);
    const F local = f;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) out[at + i] = local(x[at + i], words[i]);
  });
}

}  // namespace

void draw_words(RandomKey key, int64_t sample, int64_t first_quad, int64_t count,
                uint32_t (&words)[kRandomChunk]) {
  with_isa([&]<class Set>(Set) {
    Set::run([&] {
      for (int64_t i = 0; i < count; i += VectorPhilox<Set>::kWords) {
        VectorPhilox<Set>::draw(key, static_cast<uint32_t>(sample), static_cast<uint32_t>(first_quad + i / 4),
                                words + i);
      }
    });
  });
}

void random_reference(const fn::Random& function, RandomKey key, const Tensor& x, Tensor& out) {
  with_element_type(x, [&]<class T>() {
    std::visit(
        [&](auto f) { random_plain(f, key, x.size(0), x.size(1), x.data<T>(), out.mutable_data<T>()); },
        function);
  });
}

void random_cpu(const fn::Random& function, RandomKey key, const Tensor& x, Tensor& out) {
  with_element_type(x, [&]<class T>() {
    std::visit(
        [&](auto f) { random_tuned(f, key, x.size(0), x.size(1), x.data<T>(), out.mutable_data<T>()); },
        function);
  });
}

}  // namespace fg::cpu
