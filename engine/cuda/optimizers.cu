// One pass over memory for each update. The formulas are in engine/formulas.h.
#include "engine/cuda/common.cuh"

namespace fg {
namespace {

using namespace FG_GPU;

template <class T>
__global__ void adam_kernel(AdamStep step, int64_t count, Span<const T> gradient, Span<T> weight,
                            Span<T> mean, Span<T> square) {
  for (int64_t i = first_element(); i < count; i += element_stride()) {
    T w = weight[i], m = mean[i], v = square[i];
    step(w, gradient[i], m, v);
    weight[i] = w;
    mean[i] = m;
    square[i] = v;
  }
}

template <class T>
__global__ void sgd_kernel(SgdStep step, int64_t count, Span<const T> gradient, Span<T> weight,
                           Span<T> velocity) {
  for (int64_t i = first_element(); i < count; i += element_stride()) {
    T w = weight[i], v = velocity[i];
    step(w, gradient[i], v);
    weight[i] = w;
    velocity[i] = v;
  }
}

}  // namespace

template <>
void Gpu::adam(const AdamStep& step, In gradient, Out weight, Out mean, Out square) const {
  const int64_t count = weight.numel();
  with_element_type(weight, [&]<class T>() {
    launch_elements<adam_kernel<T>>(count, step, count, read<T>(gradient), write<T>(weight), write<T>(mean),
                                    write<T>(square));
  });
}

template <>
void Gpu::sgd(const SgdStep& step, In gradient, Out weight, Out velocity) const {
  const int64_t count = weight.numel();
  with_element_type(weight, [&]<class T>() {
    launch_elements<sgd_kernel<T>>(count, step, count, read<T>(gradient), write<T>(weight),
                                   write<T>(velocity));
  });
}

}  // namespace fg
