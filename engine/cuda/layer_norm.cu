// The maths is derived beside layer_norm in autograd/fused_ops.cpp. xhat is the normalised x.
#include "engine/cuda/columns.cuh"

namespace fg::FG_GPU {
namespace {

template <class T>
__global__ void layer_norm_kernel(int64_t rows, int64_t n, const T* __restrict__ x,
                                  const T* __restrict__ weight, const T* __restrict__ bias, T epsilon,
                                  T* __restrict__ y, T* __restrict__ stats) {
  const int64_t row = warp_row(), at = row * n;
  if (row >= rows) return;
  const T mean = row_sum<T>(n, [&](int64_t i) { return x[at + i]; }) / T(n);
  const T variance = row_sum<T>(n, [&](int64_t i) { return (x[at + i] - mean) * (x[at + i] - mean); }) / T(n);
  const T rstd = 1 / std::sqrt(variance + epsilon);
  for (int64_t i = lane(); i < n; i += kWarp) y[at + i] = (x[at + i] - mean) * rstd * weight[i] + bias[i];
  if (lane() < 2) stats[2 * row + lane()] = lane() == 0 ? mean : rstd;
}

template <class T>
__global__ void layer_norm_input_gradient_kernel(int64_t rows, int64_t n, const T* __restrict__ x,
                                                 const T* __restrict__ weight, const T* __restrict__ stats,
                                                 const T* __restrict__ dy, T* __restrict__ dx) {
  const int64_t row = warp_row(), at = row * n;
  if (row >= rows) return;
  const T mean = stats[2 * row], rstd = stats[2 * row + 1];
  const auto xhat = [&](int64_t i) { return (x[at + i] - mean) * rstd; };
  const auto g = [&](int64_t i) { return dy[at + i] * weight[i]; };
  const T mean_g = row_sum<T>(n, g) / T(n);
  const T mean_g_xhat = row_sum<T>(n, [&](int64_t i) { return g(i) * xhat(i); }) / T(n);
  for (int64_t i = lane(); i < n; i += kWarp) dx[at + i] = rstd * (g(i) - mean_g - xhat(i) * mean_g_xhat);
}

template <class T>
__global__ void layer_norm_weight_gradient_kernel(ColumnSums<T> sums, const T* __restrict__ x,
                                                  const T* __restrict__ stats, const T* __restrict__ dy,
                                                  T* __restrict__ dweight, T* __restrict__ dbias) {
  const int64_t n = sums.cols;
  if (sums.matrix() == 0) {
    sums.add_up(dweight, [&](int64_t row, int64_t col) {
      return dy[row * n + col] * (x[row * n + col] - stats[2 * row]) * stats[2 * row + 1];
    });
  } else {
    sums.add_up(dbias, [&](int64_t row, int64_t col) { return dy[row * n + col]; });
  }
}

}  // namespace

void layer_norm_gpu(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon, Tensor& y,
                    Tensor& stats) {
  const int64_t rows = x.size(0), n = x.size(1);
  with_element_type(x, [&]<class T>() {
    layer_norm_kernel<T><<<grid_for_rows(rows), kBlock, 0, current_stream()>>>(
        rows, n, read<T>(x), read<T>(weight), read<T>(bias), T(epsilon), write<T>(y), write<T>(stats));
    check_launch("layer_norm_kernel");
  });
}

void layer_norm_backward_gpu(const Tensor& x, const Tensor& weight, const Tensor& stats, const Tensor& dy,
                             Tensor& dx, Tensor& dweight, Tensor& dbias) {
  const int64_t rows = x.size(0), n = x.size(1);
  if (n == 0) return;
  with_element_type(x, [&]<class T>() {
    layer_norm_input_gradient_kernel<T><<<grid_for_rows(rows), kBlock, 0, current_stream()>>>(
        rows, n, read<T>(x), read<T>(weight), read<T>(stats), read<T>(dy), write<T>(dx));
    check_launch("layer_norm_input_gradient_kernel");
    const ColumnLaunch<T> launch(/*matrices=*/2, rows, n);
    layer_norm_weight_gradient_kernel<T><<<launch.blocks, kBlock, 0, current_stream()>>>(
        launch.sums, read<T>(x), read<T>(stats), read<T>(dy), write<T>(dweight), write<T>(dbias));
    check_launch("layer_norm_weight_gradient_kernel");
  });
}

}  // namespace fg::FG_GPU
