// The two kernels of batch_norm, which is derived in autograd/batch_norm.cpp.
#include "engine/cuda/columns.cuh"
#include "engine/kernels.h"

namespace fg::FG_GPU {
namespace {

template <class T>
__global__ void centred_products_kernel(ColumnSums<T> sums, const T* __restrict__ a,
                                        const T* __restrict__ a_mean, const T* __restrict__ b,
                                        const T* __restrict__ b_mean, T* __restrict__ out) {
  sums.add_up(out, [&](int64_t row, int64_t c) {
    const int64_t at = row * sums.cols + c;
    return (a[at] - a_mean[c]) * (b[at] - b_mean[c]);
  });
}

template <class T>
__global__ void rescale_kernel(int64_t count, int64_t n, const T* __restrict__ x, const T* __restrict__ mean,
                               const T* __restrict__ scale, const T* __restrict__ shift,
                               const T* __restrict__ z, const T* __restrict__ z_scale, bool relu,
                               T* __restrict__ y) {
  for (int64_t at = first_element(); at < count; at += element_stride()) {
    const int64_t c = at % n;
    T value = (x[at] - mean[c]) * scale[c] + shift[c];
    if (z != nullptr) value += z[at] * z_scale[c];
    y[at] = relu && value < 0 ? 0 : value;
  }
}

}  // namespace

void centred_products_gpu(const Tensor& a, const Tensor& a_mean, const Tensor& b, const Tensor& b_mean,
                          Tensor& out) {
  if (a.numel() == 0) return kernels::fill(out, 0);
  with_element_type(a, [&]<class T>() {
    const ColumnLaunch<T> launch(1, a.size(0), a.size(1));
    centred_products_kernel<T><<<launch.blocks, kBlock, 0, current_stream()>>>(
        launch.sums, read<T>(a), read<T>(a_mean), read<T>(b), read<T>(b_mean), write<T>(out));
    check_launch("centred_products_kernel");
  });
}

void rescale_gpu(const Tensor& x, const Tensor& mean, const Tensor& scale, const Tensor& shift,
                 const Tensor& z, const Tensor& z_scale, bool relu, Tensor& y) {
  with_element_type(x, [&]<class T>() {
    rescale_kernel<T><<<grid_for_elements(x.numel()), kBlock, 0, current_stream()>>>(
        x.numel(), x.size(1), read<T>(x), read<T>(mean), read<T>(scale), read<T>(shift), read<T>(z),
        read<T>(z_scale), relu, write<T>(y));
    check_launch("rescale_kernel");
  });
}

}  // namespace fg::FG_GPU
