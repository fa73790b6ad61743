// A warp for each row. The maths is derived beside normalize in autograd/fused_ops.cpp.
#include "engine/cuda/common.cuh"

namespace fg {
namespace {

using namespace FG_GPU;

template <class T>
__global__ void normalize_kernel(Norm norm, int64_t rows, int64_t n, Span<const T> x, Span<T> y,
                                 Span<T> lengths) {
  const int64_t row = warp_row();
  if (row >= rows) return;
  const T length = norm.length(row_sum<T>(n, [&](int64_t i) { return norm.term<T>(x[row * n + i]); }));
  for (int64_t i = lane(); i < n; i += kWarp) y[row * n + i] = x[row * n + i] / length;
  if (lane() == 0) lengths[row] = length;
}

template <class T>
__global__ void normalize_backward_kernel(Norm norm, int64_t rows, int64_t n, Span<const T> y,
                                          Span<const T> lengths, Span<const T> dy, Span<T> dx) {
  const int64_t row = warp_row(), first = row * n;
  if (row >= rows) return;
  const T along = row_sum<T>(n, [&](int64_t i) { return dy[first + i] * y[first + i]; });
  for (int64_t i = first + lane(); i < first + n; i += kWarp) {
    dx[i] = norm.gradient<T>(y[i], dy[i], along, lengths[row]);
  }
}

}  // namespace

template <>
void Gpu::normalize(Norm norm, In x, Out y, Out lengths) const {
  with_element_type(x, [&]<class T>() {
    launch_rows<normalize_kernel<T>>(x.size(0), norm, x.size(0), x.size(1), read<T>(x), write<T>(y),
                                     write<T>(lengths));
  });
}

template <>
void Gpu::normalize_backward(Norm norm, In y, In lengths, In dy, Out dx) const {
  with_element_type(y, [&]<class T>() {
    launch_rows<normalize_backward_kernel<T>>(y.size(0), norm, y.size(0), y.size(1), read<T>(y),
                                              read<T>(lengths), read<T>(dy), write<T>(dx));
  });
}

}  // namespace fg
