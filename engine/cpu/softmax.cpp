#include "engine/cpu/softmax.h"

#include "engine/cpu/matrix.h"
#include "engine/cpu/reduce.h"
#include "engine/cpu/vector_math.h"
#include "engine/dispatch.h"

namespace fg::cpu {

void softmax_reference(const Tensor& x, Tensor& y) {
  with_element_type(x, [&]<class T>() {
    const auto in = read_matrix<T>(x);
    const auto out = write_matrix<T>(y);
    for (int64_t r = 0; r < in.rows; ++r) softmax_row_plain<T>(in.cols, 1, in.row(r), out.row(r));
  });
}

void softmax_backward_reference(const Tensor& y, const Tensor& dy, Tensor& dx) {
  with_element_type(y, [&]<class T>() {
    const auto p = read_matrix<T>(y), dp = read_matrix<T>(dy);
    const auto out = write_matrix<T>(dx);
    for (int64_t r = 0; r < p.rows; ++r) {
      softmax_row_backward_plain<T>(p.cols, 1, p.row(r), dp.row(r), out.row(r));
    }
  });
}

void log_softmax_reference(const Tensor& input, Tensor& output) {
  with_element_type(input, [&]<class T>() {
    const auto x = read_matrix<T>(input);
    const auto y = write_matrix<T>(output);
    for (int64_t r = 0; r < x.rows; ++r) {
      T largest = -INFINITY;
      for (int64_t i = 0; i < x.cols; ++i) largest = std::max(largest, x(r, i));
      double total = 0;
      for (int64_t i = 0; i < x.cols; ++i) total += std::exp(x(r, i) - largest);
      for (int64_t i = 0; i < x.cols; ++i) y(r, i) = (x(r, i) - largest) - T(std::log(total));
    }
  });
}

void softmax_cpu(const Tensor& input, Tensor& output) {
  with_element_type(input, [&]<class T>() {
    const auto in = read_matrix<T>(input);
    const auto out = write_matrix<T>(output);
    parallel_rows(in.rows, in.cols, [=, n = in.cols](int64_t r) {
      const T* x = in.row(r);
      T* y = out.row(r);
      const T largest = row_max(n, x);
      const T total = row_sum<T>(n, [=](int64_t i) {
        y[i] = VectorMath::exp(x[i] - largest);
        return y[i];
      });
      const T inverse = 1 / total;
#pragma omp simd
      for (int64_t i = 0; i < n; ++i) y[i] *= inverse;
    });
  });
}

void softmax_backward_cpu(const Tensor& output, const Tensor& doutput, Tensor& dinput) {
  with_element_type(output, [&]<class T>() {
    const auto ys = read_matrix<T>(output), dys = read_matrix<T>(doutput);
    const auto dx = write_matrix<T>(dinput);
    parallel_rows(ys.rows, ys.cols, [=, n = ys.cols](int64_t r) {
      const T *y = ys.row(r), *dy = dys.row(r);
      const T mean = row_sum<T>(n, [=](int64_t i) { return dy[i] * y[i]; });
#pragma omp simd
      for (int64_t i = 0; i < n; ++i) dx.row(r)[i] = y[i] * (dy[i] - mean);
    });
  });
}

void log_softmax_cpu(const Tensor& input, Tensor& output) {
  with_element_type(input, [&]<class T>() {
    const auto in = read_matrix<T>(input);
    const auto out = write_matrix<T>(output);
    parallel_rows(in.rows, in.cols, [=, n = in.cols](int64_t r) {
      const T* x = in.row(r);
      const T largest = row_max(n, x);
      const T log_total = std::log(row_sum<T>(n, [=](int64_t i) { return VectorMath::exp(x[i] - largest); }));
#pragma omp simd
      for (int64_t i = 0; i < n; ++i) out.row(r)[i] = (x[i] - largest) - log_total;
    });
  });
}

}  // namespace fg::cpu
