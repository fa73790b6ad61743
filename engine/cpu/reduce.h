// The two directions of a vectorised sum. The terms come from a lambda, so callers fuse their arithmetic in.
#pragma once

#include <cmath>

#include "engine/cpu/parallel.h"
#include "engine/formulas.h"
#include "engine/tensor.h"

namespace fg::cpu {

// sum_i term(i). Call it from vectorised code.
template <class T, class Term>
T row_sum(int64_t n, const Term& term) {
  T total = 0;
#pragma omp simd reduction(+ : total)
  for (int64_t i = 0; i < n; ++i) total += term(i);
  return total;
}

template <class T>
T row_max(int64_t n, const T* x) {
  T largest = -INFINITY;
#pragma omp simd reduction(max : largest)
  for (int64_t i = 0; i < n; ++i) largest = x[i] > largest ? x[i] : largest;
  return largest;
}

// out[col] = sum_row term(row, col), with vector lanes along the columns.
// Rounding error grows with the length of a sum, so short sums in T are gathered in float64.
template <class T, class Term>
void column_sums(int64_t rows, int64_t cols, T* out, const Term& term) {
  constexpr int64_t kBand = 256, kShortSum = 64;
  const int64_t bands = ceil_div(cols, kBand), parts = ceil_div(rows, kShortSum);
  Tensor buffer({parts, cols}, {detail::dtype_of<T>()});
  T* partial = buffer.mutable_data<T>();
  parallel_rows(parts * bands, kShortSum * std::min(cols, kBand), [&](int64_t task) {
    const int64_t part = task / bands, first = task % bands * kBand, width = std::min(kBand, cols - first);
    T sums[kBand] = {};
    for (int64_t row = part * kShortSum; row < std::min((part + 1) * kShortSum, rows); ++row) {
#pragma omp simd
      for (int64_t i = 0; i < width; ++i) sums[i] += term(row, first + i);
    }
    std::copy_n(sums, width, partial + part * cols + first);
  });
  parallel_rows(bands, parts * kBand, [&](int64_t band) {
    const int64_t first = band * kBand, width = std::min(kBand, cols - first);
    Accumulator<T> totals[kBand] = {};
    for (int64_t part = 0; part < parts; ++part) {
      for (int64_t i = 0; i < width; ++i) totals[i] += partial[part * cols + first + i];
    }
    std::copy_n(totals, width, out + first);
  });
}

}  // namespace fg::cpu
