#include "engine/kernels.h"

namespace fg::cpu {

void patch_conv_reference(const Tensor& images, const Tensor& weight, Tensor& y) {
  const int64_t channels = images.size(1), height = images.size(2), width = images.size(3);
  const int64_t filters = weight.size(0), p = weight.size(2), across = width / p, patches = y.size(1);
  with_element_type(y, [&]<class T>() {
    const T *pixels = images.data<T>(), *w = weight.data<T>();
    T* out = y.mutable_data<T>();
    for (int64_t at = 0; at < y.numel(); ++at) {
      const int64_t image = at / filters / patches, patch = at / filters % patches, filter = at % filters;
      const int64_t top = patch / across * p, left = patch % across * p;
      out[at] = 0;
      for (int64_t c = 0; c < channels; ++c) {
        for (int64_t i = 0; i < p; ++i) {
          for (int64_t j = 0; j < p; ++j) {
            out[at] += pixels[((image * channels + c) * height + top + i) * width + left + j] *
                       w[((filter * channels + c) * p + i) * p + j];
          }
        }
      }
    }
  });
}

void patch_conv_cpu(const Tensor& images, const Tensor& weight, Tensor& y) {
  kernels::patch_conv_by_gemm(images, weight, y);
}

}  // namespace fg::cpu
