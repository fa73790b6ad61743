#include <numeric>

#include "engine/cpu/matrix.h"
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

// A partial sort keeps the best k in a heap, and most elements fail their one comparison with it.
void top_k_reference(const Tensor& input, Tensor& indices) {
  with_element_type(input, [&]<class T>() {
    const auto x = read_matrix<T>(input);
    const auto best = write_matrix<T>(indices);
    std::vector<int64_t> order(x.cols);
    for (int64_t r = 0; r < x.rows; ++r) {
      const auto before = [row = x.row(r)](int64_t i, int64_t j) {
        return Ranked(row[i], i).before({row[j], j});
      };
      std::iota(order.begin(), order.end(), 0);
      std::partial_sort(order.begin(), order.begin() + best.cols, order.end(), before);
      std::copy_n(order.begin(), best.cols, best.row(r));
    }
  });
}

// The plain loops already run near the speed of memory.
void gather_cpu(const Tensor& table, const Tensor& indices, Tensor& out) {
  gather_reference(table, indices, out);
}
void scatter_add_cpu(const Tensor& values, const Tensor& indices, Tensor& table) {
  scatter_add_reference(values, indices, table);
}
void top_k_cpu(const Tensor& x, Tensor& indices) { top_k_reference(x, indices); }

}  // namespace fg::cpu
