#include <numeric>
#include <span>

#include "engine/cpu/matrix.h"
#include "engine/kernels.h"

namespace fg::cpu {

void check_indices_reference(const char* op, int64_t least, int64_t count, const Tensor& indices) {
  for (const int64_t index : std::span(indices.data<int64_t>(), indices.numel())) {
    if (index < least || index >= count) throw bad_index(op, index, count);
  }
}

void take_along_reference(const Tensor& input, const Tensor& indices, Tensor& output) {
  with_any_type(input, [&]<class T>() {
    for (int64_t outer = 0; outer < input.size(0); ++outer) {
      const auto x = read_matrices<T>(input)[outer];
      const auto index = read_matrices<int64_t>(indices)[outer];
      const auto out = write_matrices<T>(output)[outer];
      for (int64_t i = 0; i < index.rows; ++i) {
        for (int64_t j = 0; j < index.cols; ++j) {
          const int64_t row = index(i, j);
          out(i, j) = row >= 0 && row < x.rows ? x(row, j) : 0;
        }
      }
    }
  });
}

void scatter_add_reference(const Tensor& input, const Tensor& indices, Tensor& output) {
  with_element_type(input, [&]<class T>() {
    for (int64_t outer = 0; outer < input.size(0); ++outer) {
      const auto values = read_matrices<T>(input)[outer];
      const auto index = read_matrices<int64_t>(indices)[outer];
      const auto x = write_matrices<T>(output)[outer];
      for (int64_t i = 0; i < index.rows; ++i) {
        for (int64_t j = 0; j < index.cols; ++j) {
          const int64_t row = index(i, j);
          if (row >= 0 && row < x.rows) x(row, j) += values(i, j);
        }
      }
    }
  });
}

// A partial sort keeps the best k in a heap, and most elements fail their one comparison with it.
void top_k_reference(Order order, const Tensor& input, Tensor& indices) {
  with_any_type(input, [&]<class T>() {
    const auto best = write_matrix<int64_t>(indices);
    std::vector<int64_t> places(input.size(1));
    for (int64_t r = 0; r < best.rows; ++r) {
      const T* x = read_matrix<T>(input).row(r);
      const auto before = [&](int64_t i, int64_t j) { return order.before(x[i], i, x[j], j); };
      std::iota(places.begin(), places.end(), 0);
      std::partial_sort(places.begin(), places.begin() + best.cols, places.end(), before);
      std::copy_n(places.begin(), best.cols, best.row(r));
    }
  });
}

// These see a small part of a network's numbers, so the plain loops are fast enough.
void check_indices_cpu(const char* op, int64_t least, int64_t count, const Tensor& indices) {
  check_indices_reference(op, least, count, indices);
}
void take_along_cpu(const Tensor& x, const Tensor& indices, Tensor& out) {
  take_along_reference(x, indices, out);
}
void scatter_add_cpu(const Tensor& values, const Tensor& indices, Tensor& x) {
  scatter_add_reference(values, indices, x);
}
void top_k_cpu(Order order, const Tensor& x, Tensor& indices) { top_k_reference(order, x, indices); }

}  // namespace fg::cpu
