// One row of softmax, by one warp. Attention uses them too. The output may be the input: each lane writes
// only the elements that it read.
#pragma once

#include "engine/cuda/common.cuh"

namespace fg::FG_GPU {

// y = softmax(scale * x), for a positive scale.
template <class T>
__device__ void softmax_row(int64_t n, T scale, Span<const T> x, Span<T> y) {
  const T largest = row_max<T>(n, [&](int64_t i) { return x[i]; });
  const T total = row_sum<T>(n, [&](int64_t i) { return std::exp(scale * (x[i] - largest)); });
  for (int64_t i = lane(); i < n; i += kWarp) y[i] = std::exp(scale * (x[i] - largest)) / total;
}

template <class T>
__device__ void softmax_row_backward(int64_t n, T scale, Span<const T> y, Span<const T> dy, Span<T> dx) {
  const T mean = row_sum<T>(n, [&](int64_t i) { return dy[i] * y[i]; });
  for (int64_t i = lane(); i < n; i += kWarp) dx[i] = scale * y[i] * (dy[i] - mean);
}

}  // namespace fg::FG_GPU
