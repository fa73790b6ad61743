// The two directions of a vectorised sum. The terms come from a lambda, so callers fuse their arithmetic in.
#pragma once

#include "engine/cpu/parallel.h"

namespace fg::cpu {

// sum_i term(i). Call it from vectorised code.
template <class T, class Term>
T row_sum(int64_t n, const Term& term) {
  T total = 0;
#pragma omp simd reduction(+ : total)
  for (int64_t i = 0; i < n; ++i) total += term(i);
  return total;
}

// out[col] = sum_row term(row, col). A task takes a band of columns, and vector lanes lie along it.
// Rounding error grows with the length of a sum, so short sums in T are gathered in float64.
template <class T, class Term>
void column_sums(int64_t rows, int64_t cols, T* out, const Term& term) {
  constexpr int64_t kBand = 256, kShortSum = 64;
  parallel_rows(ceil_div(cols, kBand), rows * kBand, [&](int64_t band) {
    const int64_t first = band * kBand, width = std::min(kBand, cols - first);
    double totals[kBand] = {};
    for (int64_t top = 0; top < rows; top += kShortSum) {
      T sums[kBand] = {};
      for (int64_t row = top; row < std::min(top + kShortSum, rows); ++row) {
#pragma omp simd
        for (int64_t i = 0; i < width; ++i) sums[i] += term(row, first + i);
      }
      for (int64_t i = 0; i < width; ++i) totals[i] += sums[i];
    }
    std::copy_n(totals, width, out + first);
  });
}

}  // namespace fg::cpu
