#include "engine/backend.h"
#include "engine/cpu/parallel.h"

namespace fg {
namespace {

template <class F, class T>
void random_plain(F f, RandomKey key, int64_t samples, int64_t width, const T* x, T* out) {
  for (int64_t sample = 0; sample < samples; ++sample) {
    for (int64_t i = 0; i < width; ++i) {
      out[sample * width + i] = f(x[sample * width + i], key.words(sample, i / 4).word[i % 4]);
    }
  }
}

constexpr int64_t kChunk = 512;

// Elements first ... first + length of one sample. Each vector lane runs a Philox of its own.
template <class F, class T>
void random_chunk(F f, RandomKey key, int64_t sample, int64_t first, int length, const T* x, T* out) {
  uint32_t words[kChunk];
  const auto first_quad = static_cast<uint32_t>(first / 4);
  for (int quad = 0; quad < (length + 3) / 4; ++quad) {
    const RandomWords drawn = key.words(sample, first_quad + quad);
    for (int i = 0; i < 4; ++i) words[4 * quad + i] = drawn.word[i];
  }
#pragma omp simd
  for (int i = 0; i < length; ++i) out[i] = f(x[i], words[i]);
}

template <class F, class T>
void random_tuned(F f, RandomKey key, int64_t samples, int64_t width, const T* x, T* out) {
  const int64_t chunks = ceil_div(width, kChunk);
  cpu::parallel_rows(samples * chunks, 2 * std::min(width, kChunk), [&](int64_t index) {
    const int64_t sample = index / chunks, first = index % chunks * kChunk, at = sample * width + first;
    random_chunk(f, key, sample, first, static_cast<int>(std::min(kChunk, width - first)), x + at, out + at);
  });
}

}  // namespace

template <>
void Reference::random(const fn::Random& function, RandomKey key, In x, Out out) const {
  with_element_type(x, [&]<class T>() {
    std::visit(
        [&](auto f) { random_plain(f, key, x.size(0), x.size(1), x.data<T>(), out.mutable_data<T>()); },
        function);
  });
}

template <>
void Cpu::random(const fn::Random& function, RandomKey key, In x, Out out) const {
  with_element_type(x, [&]<class T>() {
    std::visit(
        [&](auto f) { random_tuned(f, key, x.size(0), x.size(1), x.data<T>(), out.mutable_data<T>()); },
        function);
  });
}

}  // namespace fg
