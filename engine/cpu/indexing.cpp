#include <numeric>

#include "engine/cpu/matrix.h"
#include "engine/cpu/parallel.h"
#include "engine/kernels.h"

namespace fg::cpu {

void gather_reference(const Tensor& table, const Tensor& indices, Tensor& output) {
  with_element_type(table, [&]<class T>() {
    const auto rows = read_matrix<T>(table);
    const auto out = write_matrix<T>(output);
    for (int64_t i = 0; i < out.rows; ++i) {
      const int64_t row = row_at(indices.data<T>()[i], rows.rows);
      if (row < 0) throw bad_index(indices.data<T>()[i], rows.rows);
      std::copy_n(rows.row(row), out.cols, out.row(i));
    }
  });
}

void scatter_add_reference(const Tensor& values, const Tensor& indices, Tensor& table) {
  with_element_type(table, [&]<class T>() {
    const auto x = read_matrix<T>(values);
    const auto rows = write_matrix<T>(table);
    for (int64_t i = 0; i < x.rows; ++i) {
      const int64_t row = row_at(indices.data<T>()[i], rows.rows);
      for (int64_t j = 0; j < x.cols; ++j) rows(row, j) += x(i, j);
    }
  });
}

// Both only move rows, which the plain loops do at the speed of memory.
void gather_cpu(const Tensor& table, const Tensor& indices, Tensor& out) {
  gather_reference(table, indices, out);
}
void scatter_add_cpu(const Tensor& values, const Tensor& indices, Tensor& table) {
  scatter_add_reference(values, indices, table);
}

void top_k_reference(const Tensor& input, Tensor& indices) {
  with_element_type(input, [&]<class T>() {
    const auto x = read_matrix<T>(input);
    const auto best = write_matrix<T>(indices);
    for (int64_t r = 0; r < x.rows; ++r) {
      std::vector<int64_t> order(x.cols);
      std::iota(order.begin(), order.end(), 0);
      std::sort(order.begin(), order.end(), [&](int64_t i, int64_t j) {
        return Ranked(x(r, i), i).before({x(r, j), j});
      });
      std::copy_n(order.begin(), best.cols, best.row(r));
    }
  });
}

// One pass, which keeps the best k in order. Most elements fail the first comparison.
void top_k_cpu(const Tensor& input, Tensor& indices) {
  with_element_type(input, [&]<class T>() {
    const auto x = read_matrix<T>(input);
    const auto best = write_matrix<T>(indices);
    parallel_rows(x.rows, x.cols, [&](int64_t r) {
      const auto ranked = [&](int64_t i) { return Ranked(x.row(r)[i], i); };
      T* kept = best.row(r);
      for (int64_t i = 0; i < x.cols; ++i) {
        int64_t place = std::min(i, best.cols);
        for (; place > 0 && ranked(i).before(ranked(static_cast<int64_t>(kept[place - 1]))); --place) {
          if (place < best.cols) kept[place] = kept[place - 1];
        }
        if (place < best.cols) kept[place] = T(i);
      }
    });
  });
}

}  // namespace fg::cpu
