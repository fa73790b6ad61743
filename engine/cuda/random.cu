#include "engine/cuda/common.cuh"
#include "engine/kernels.h"

namespace fg::FG_GPU {
namespace {

// One Philox call serves four elements of one sample.
template <class F, class T>
__global__ void random_kernel(F f, RandomKey key, int64_t samples, int64_t width, const T* x, T* out) {
  const int64_t quads = ceil_div(width, 4);
  for (int64_t i = first_element(); i < samples * quads; i += element_stride()) {
    const int64_t sample = i / quads, quad = i % quads, at = sample * width + 4 * quad;
    const RandomWords random = key.words(sample, quad);
    for (int j = 0; j < 4; ++j) {
      if (4 * quad + j >= width) break;
      const T input = std::is_same_v<F, fn::Uniform> ? T(0) : x[at + j];  // its x holds nothing yet
      out[at + j] = f(input, random.word[j]);
    }
  }
}

}  // namespace

void random_gpu(const fn::Random& function, RandomKey key, const Tensor& x, Tensor& out) {
  const int64_t samples = x.size(0), width = x.size(1), quads = samples * ceil_div(width, 4);
  with_function(function, x, [&]<class T, class F>(F f) {
    random_kernel<F, T><<<grid_for_elements(quads), kBlock, 0, current_stream()>>>(f, key, samples, width,
                                                                                   read<T>(x), write<T>(out));
    check_launch("random_kernel");
  });
}

}  // namespace fg::FG_GPU
