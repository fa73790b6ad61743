// A thread for each element. Neighbouring threads take neighbouring channels, so their loads coalesce.
#include "engine/cuda/common.cuh"
#include "engine/pooling.h"

namespace fg::FG_GPU {
namespace {

template <class T>
__global__ void pool_kernel(Patches patches, int64_t count, int64_t channels, const T* __restrict__ x,
                            T* __restrict__ winners, T* __restrict__ y) {
  for (int64_t at = first_element(); at < count; at += element_stride()) {
    pool_element(patches, channels, at, x, winners, y);
  }
}

template <class T>
__global__ void pool_backward_kernel(Patches patches, int64_t count, int64_t channels,
                                     const T* __restrict__ winners, const T* __restrict__ dy,
                                     T* __restrict__ dx) {
  for (int64_t at = first_element(); at < count; at += element_stride()) {
    dx[at] = pool_gradient(patches, channels, at, winners, dy);
  }
}

}  // namespace

void pool_gpu(const Patches& patches, const Tensor& x, Tensor& winners, Tensor& y) {
  with_element_type(x, [&]<class T>() {
    pool_kernel<T><<<grid_for_elements(y.numel()), kBlock, 0, current_stream()>>>(
        patches, y.numel(), y.size(1), read<T>(x), winners.defined() ? write<T>(winners) : nullptr,
        write<T>(y));
    check_launch("pool_kernel");
  });
}

void pool_backward_gpu(const Patches& patches, const Tensor& winners, const Tensor& dy, Tensor& dx) {
  with_element_type(dy, [&]<class T>() {
    pool_backward_kernel<T><<<grid_for_elements(dx.numel()), kBlock, 0, current_stream()>>>(
        patches, dx.numel(), dx.size(1), read<T>(winners), read<T>(dy), write<T>(dx));
    check_launch("pool_backward_kernel");
  });
}

}  // namespace fg::FG_GPU
