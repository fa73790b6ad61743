// The two kernels of batch_norm, which is derived in autograd/batch_norm.cpp.
#include "engine/cuda/common.cuh"
#include "engine/kernels.h"

namespace fg::FG_GPU {
namespace {

constexpr int64_t kPartRows = 512;

// There are few channels and many rows, so a block sums one part of the rows, for 32 channels.
template <class T>
__global__ void centred_products_kernel(int64_t rows, int64_t n, const T* __restrict__ a,
                                        const T* __restrict__ a_mean, const T* __restrict__ b,
                                        const T* __restrict__ b_mean, T* __restrict__ parts) {
  __shared__ T partial[kBlock];
  const int64_t bands = ceil_div(n, kWarp), part = blockIdx.x / bands, first = part * kPartRows;
  const int64_t c = blockIdx.x % bands * kWarp + lane();
  const int64_t count = rows - first < kPartRows ? rows - first : kPartRows;
  const T total = column_sum(count, c < n, partial, [&](int64_t row) {
    const int64_t at = (first + row) * n + c;
    return (a[at] - a_mean[c]) * (b[at] - b_mean[c]);
  });
  if (warp() == 0 && c < n) parts[part * n + c] = total;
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
  const int64_t rows = a.size(0), n = a.size(1);
  if (a.numel() == 0) return kernels::fill(out, 0);
  Tensor parts({ceil_div(rows, kPartRows), n}, a.options());
  with_element_type(a, [&]<class T>() {
    centred_products_kernel<T><<<grid_of(parts.size(0) * ceil_div(n, kWarp)), kBlock, 0, current_stream()>>>(
        rows, n, read<T>(a), read<T>(a_mean), read<T>(b), read<T>(b_mean), write<T>(parts));
    check_launch("centred_products_kernel");
  });
  kernels::copy_into(out, kernels::sum_to(parts, out.shape()));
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
