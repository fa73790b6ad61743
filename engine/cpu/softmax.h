// One row of softmax, plain and tuned. Attention uses the plain ones too. The output may be the input.
#pragma once

#include <limits>

#include "engine/cpu/reduce.h"
#include "engine/cpu/vector_math.h"

namespace fg::cpu {

// y = softmax(scale * x), for a positive scale.
template <class T>
void softmax_row_plain(int64_t n, T scale, const T* x, T* y) {
  // <lab 7 softmax>
  T largest = -std::numeric_limits<T>::infinity(), total = 0;
  for (int64_t i = 0; i < n; ++i) largest = std::max(largest, x[i]);
  for (int64_t i = 0; i < n; ++i) {
    y[i] = std::exp(scale * (x[i] - largest));
    total += y[i];
  }
  for (int64_t i = 0; i < n; ++i) y[i] /= total;
  // </lab>
}

template <class T>
void softmax_row_backward_plain(int64_t n, T scale, const T* y, const T* dy, T* dx) {
  // <lab 7 softmax_backward>
  T mean = 0;
  for (int64_t i = 0; i < n; ++i) mean += dy[i] * y[i];
  for (int64_t i = 0; i < n; ++i) dx[i] = scale * y[i] * (dy[i] - mean);
  // </lab>
}

template <class T>
T row_max(int64_t n, const T* x) {
  T largest = -std::numeric_limits<T>::infinity();
#pragma omp simd reduction(max : largest)
  for (int64_t i = 0; i < n; ++i) largest = x[i] > largest ? x[i] : largest;
  return largest;
}

template <class T>
void softmax_row(int64_t n, const T* x, T* y) {
  const T largest = row_max(n, x);
  const T total = row_sum<T>(n, [=](int64_t i) {
    y[i] = VectorMath::exp(x[i] - largest);
    return y[i];
  });
  const T inverse = 1 / total;
#pragma omp simd
  for (int64_t i = 0; i < n; ++i) y[i] *= inverse;
}

template <class T>
void softmax_row_backward(int64_t n, const T* y, const T* dy, T* dx) {
  const T mean = row_sum<T>(n, [=](int64_t i) { return dy[i] * y[i]; });
#pragma omp simd
  for (int64_t i = 0; i < n; ++i) dx[i] = y[i] * (dy[i] - mean);
}

}  // namespace fg::cpu
