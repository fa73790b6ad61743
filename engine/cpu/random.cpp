#include "engine/cpu/random.h"

#include <utility>

#include "engine/cpu/matrix.h"
#include "engine/cpu/parallel.h"

namespace fg::cpu {
namespace {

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

void random_reference(const fn::Random& function, RandomKey key, const Tensor& input, Tensor& output) {
  with_function(function, input, [&]<class T>(auto f) {
    const auto x = read_matrix<T>(input);
    const auto out = write_matrix<T>(output);
    for (int64_t sample = 0; sample < x.rows; ++sample) {
      for (int64_t i = 0; i < x.cols; ++i) out(sample, i) = f(x(sample, i), key.word(sample, i));
    }
  });
}

void random_cpu(const fn::Random& function, RandomKey key, const Tensor& input, Tensor& output) {
  const int64_t width = input.size(1), chunks = ceil_div(width, kRandomChunk);
  with_function(function, input, [&]<class T>(auto f) {
    const T* x = input.data<T>();
    T* out = output.mutable_data<T>();
    parallel_rows(input.size(0) * chunks, 2 * std::min(width, kRandomChunk), [=](int64_t index) {
      const int64_t sample = index / chunks, first = index % chunks * kRandomChunk;
      const int64_t at = sample * width + first, count = std::min(kRandomChunk, width - first);
      uint32_t words[kRandomChunk];
      draw_words(key, sample, first / 4, count, words);
      const auto local = f;  // in registers
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) out[at + i] = local(x[at + i], words[i]);
    });
  });
}

}  // namespace fg::cpu
