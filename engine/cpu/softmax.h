// One row of the plain softmax, which attention uses too. The output may be the input.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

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

}  // namespace fg::cpu
