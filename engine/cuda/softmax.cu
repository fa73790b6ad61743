// A warp for each row. The maths is derived beside softmax in autograd/fused_ops.cpp.
#include "engine/cuda/common.cuh"

namespace fg::FG_GPU {
namespace {

template <class T>
__global__ void softmax_kernel(int64_t rows, int64_t n, const T* __restrict__ xs, T* __restrict__ ys) {
  // <lab 5 softmax>
  if (warp_row() >= rows) return;
  const T* x = xs + warp_row() * n;
  T* y = ys + warp_row() * n;
  const T largest = row_max<T>(n, [&](int64_t i) { return x[i]; });
  const T total = row_sum<T>(n, [&](int64_t i) { return std::exp(x[i] - largest); });
  for (int64_t i = lane(); i < n; i += kWarp) y[i] = std::exp(x[i] - largest) / total;
  // </lab>
}

template <class T>
__global__ void softmax_backward_kernel(int64_t rows, int64_t n, const T* __restrict__ ys,
                                        const T* __restrict__ dys, T* __restrict__ dxs) {
  if (warp_row() >= rows) return;
  const T* y = ys + warp_row() * n;
  const T* dy = dys + warp_row() * n;
  T* dx = dxs + warp_row() * n;
  const T mean = row_sum<T>(n, [&](int64_t i) { return dy[i] * y[i]; });
  for (int64_t i = lane(); i < n; i += kWarp) dx[i] = y[i] * (dy[i] - mean);
}

template <class T>
__global__ void log_softmax_kernel(int64_t rows, int64_t n, const T* __restrict__ xs, T* __restrict__ ys) {
  if (warp_row() >= rows) return;
  const T* x = xs + warp_row() * n;
  T* y = ys + warp_row() * n;
  const T largest = row_max<T>(n, [&](int64_t i) { return x[i]; });
  const T log_total = std::log(row_sum<T>(n, [&](int64_t i) { return std::exp(x[i] - largest); }));
  for (int64_t i = lane(); i < n; i += kWarp) y[i] = (x[i] - largest) - log_total;
}

}  // namespace

void softmax_gpu(const Tensor& x, Tensor& y) {
  with_element_type(x, [&]<class T>() {
    softmax_kernel<T><<<grid_for_rows(x.size(0)), kBlock, 0, current_stream()>>>(x.size(0), x.size(1),
                                                                                 read<T>(x), write<T>(y));
    check_launch("softmax_kernel");
  });
}

void softmax_backward_gpu(const Tensor& y, const Tensor& dy, Tensor& dx) {
  with_element_type(y, [&]<class T>() {
    softmax_backward_kernel<T><<<grid_for_rows(y.size(0)), kBlock, 0, current_stream()>>>(
        y.size(0), y.size(1), read<T>(y), read<T>(dy), write<T>(dx));
    check_launch("softmax_backward_kernel");
  });
}

void log_softmax_gpu(const Tensor& x, Tensor& y) {
  with_element_type(x, [&]<class T>() {
    log_softmax_kernel<T><<<grid_for_rows(x.size(0)), kBlock, 0, current_stream()>>>(x.size(0), x.size(1),
                                                                                     read<T>(x), write<T>(y));
    check_launch("log_softmax_kernel");
  });
}

}  // namespace fg::FG_GPU
