// The maths is derived beside layer_norm in autograd/fused_ops.cpp. xhat is the normalised x.

#include "engine/cpu/matrix.h"
#include "engine/cpu/reduce.h"
#include "engine/dispatch.h"

namespace fg::cpu {

void layer_norm_reference(const Tensor& input, const Tensor& weight, const Tensor& bias, double epsilon,
                          Tensor& output, Tensor& statistics) {
  with_element_type(input, [&]<class T>() {
    const auto x = read_matrix<T>(input);
    const auto y = write_matrix<T>(output), stats = write_matrix<T>(statistics);
    const T *w = weight.data<T>(), *b = bias.data<T>();
    // <lab 7 layer_norm>
    for (int64_t r = 0; r < x.rows; ++r) {
      T mean = 0, variance = 0;
      for (int64_t i = 0; i < x.cols; ++i) mean += x(r, i);
      mean /= T(x.cols);
      for (int64_t i = 0; i < x.cols; ++i) variance += (x(r, i) - mean) * (x(r, i) - mean) / T(x.cols);
      const T rstd = 1 / std::sqrt(variance + T(epsilon));
      for (int64_t i = 0; i < x.cols; ++i) y(r, i) = (x(r, i) - mean) * rstd * w[i] + b[i];
      stats(r, 0) = mean;
      stats(r, 1) = rstd;
    }
    // </lab>
  });
}

void layer_norm_backward_reference(const Tensor& input, const Tensor& weight, const Tensor& statistics,
                                   const Tensor& doutput, Tensor& dinput, Tensor& dweight, Tensor& dbias) {
  with_element_type(input, [&]<class T>() {
    const auto x = read_matrix<T>(input), stats = read_matrix<T>(statistics), dy = read_matrix<T>(doutput);
    const auto dx = write_matrix<T>(dinput);
    const T* w = weight.data<T>();
    T *dw = dweight.mutable_data<T>(), *db = dbias.mutable_data<T>();
    // <lab 7 layer_norm_backward>
    std::fill_n(dw, x.cols, 0);
    std::fill_n(db, x.cols, 0);
    for (int64_t r = 0; r < x.rows; ++r) {
      const auto xhat = [&](int64_t i) { return (x(r, i) - stats(r, 0)) * stats(r, 1); };
      T mean_g = 0, mean_g_xhat = 0;
      for (int64_t i = 0; i < x.cols; ++i) {
        mean_g += dy(r, i) * w[i] / T(x.cols);
        mean_g_xhat += dy(r, i) * w[i] * xhat(i) / T(x.cols);
        dw[i] += dy(r, i) * xhat(i);
        db[i] += dy(r, i);
      }
      for (int64_t i = 0; i < x.cols; ++i) {
        dx(r, i) = stats(r, 1) * (dy(r, i) * w[i] - mean_g - xhat(i) * mean_g_xhat);
      }
    }
    // </lab>
  });
}

void layer_norm_cpu(const Tensor& input, const Tensor& weight, const Tensor& bias, double epsilon,
                    Tensor& output, Tensor& statistics) {
  with_element_type(input, [&]<class T>() {
    const auto xs = read_matrix<T>(input);
    const auto ys = write_matrix<T>(output), stats = write_matrix<T>(statistics);
    const T *w = weight.data<T>(), *b = bias.data<T>();
    parallel_rows(xs.rows, xs.cols, [=, n = xs.cols](int64_t r) {
      const T* x = xs.row(r);
      const T mean = row_sum<T>(n, [=](int64_t i) { return x[i]; }) / T(n);
      const T variance = row_sum<T>(n, [=](int64_t i) { return (x[i] - mean) * (x[i] - mean); }) / T(n);
      const T rstd = 1 / std::sqrt(variance + T(epsilon));
#pragma omp simd
      for (int64_t i = 0; i < n; ++i) ys.row(r)[i] = (x[i] - mean) * rstd * w[i] + b[i];
      stats(r, 0) = mean;
      stats(r, 1) = rstd;
    });
  });
}

void layer_norm_backward_cpu(const Tensor& input, const Tensor& weight, const Tensor& statistics,
                             const Tensor& doutput, Tensor& dinput, Tensor& dweight, Tensor& dbias) {
  with_element_type(input, [&]<class T>() {
    const auto x = read_matrix<T>(input), stats = read_matrix<T>(statistics), dy = read_matrix<T>(doutput);
    const auto dx = write_matrix<T>(dinput);
    const T* w = weight.data<T>();
    parallel_rows(x.rows, x.cols, [=, n = x.cols](int64_t r) {
      const T mean = stats(r, 0), rstd = stats(r, 1);
      const auto xhat = [=, row = x.row(r)](int64_t i) { return (row[i] - mean) * rstd; };
      const auto g = [=, row = dy.row(r)](int64_t i) { return row[i] * w[i]; };
      const T mean_g = row_sum<T>(n, g) / T(n);
      const T mean_g_xhat = row_sum<T>(n, [=](int64_t i) { return g(i) * xhat(i); }) / T(n);
#pragma omp simd
      for (int64_t i = 0; i < n; ++i) dx.row(r)[i] = rstd * (g(i) - mean_g - xhat(i) * mean_g_xhat);
    });
    column_sums(x.rows, x.cols, dweight.mutable_data<T>(), [=](int64_t r, int64_t i) {
      return dy.row(r)[i] * (x.row(r)[i] - stats(r, 0)) * stats(r, 1);
    });
    column_sums(x.rows, x.cols, dbias.mutable_data<T>(), [=](int64_t r, int64_t i) { return dy.row(r)[i]; });
  });
}

}  // namespace fg::cpu
