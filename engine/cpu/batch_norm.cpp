// The two kernels of batch_norm, which is derived in autograd/batch_norm.cpp.
#include "engine/cpu/matrix.h"
#include "engine/cpu/reduce.h"
#include "engine/kernels.h"

namespace fg::cpu {

void centred_products_reference(const Tensor& a, const Tensor& a_mean, const Tensor& b, const Tensor& b_mean,
                                Tensor& out) {
  with_element_type(a, [&]<class T>() {
    const auto x = read_matrix<T>(a), y = read_matrix<T>(b);
    for (int64_t c = 0; c < x.cols; ++c) {
      const T x_mean = a_mean.data<T>()[c], y_mean = b_mean.data<T>()[c];
      double total = 0;
      for (int64_t r = 0; r < x.rows; ++r) total += (x(r, c) - x_mean) * (y(r, c) - y_mean);
      out.mutable_data<T>()[c] = static_cast<T>(total);
    }
  });
}

void centred_products_cpu(const Tensor& a, const Tensor& a_mean, const Tensor& b, const Tensor& b_mean,
                          Tensor& out) {
  with_element_type(a, [&]<class T>() {
    const auto x = read_matrix<T>(a), y = read_matrix<T>(b);
    const T *x_mean = a_mean.data<T>(), *y_mean = b_mean.data<T>();
    column_sums(x.rows, x.cols, out.mutable_data<T>(),
                [=](int64_t r, int64_t c) { return (x.row(r)[c] - x_mean[c]) * (y.row(r)[c] - y_mean[c]); });
  });
}

void rescale_reference(const Tensor& x, const Tensor& mean, const Tensor& scale, const Tensor& shift,
                       const Tensor& z, const Tensor& z_scale, bool relu, Tensor& y) {
  with_element_type(x, [&]<class T>() {
    for (int64_t at = 0; at < x.numel(); ++at) {
      const int64_t c = at % x.size(1);
      T value = (x.data<T>()[at] - mean.data<T>()[c]) * scale.data<T>()[c] + shift.data<T>()[c];
      if (z.defined()) value += z.data<T>()[at] * z_scale.data<T>()[c];
      y.mutable_data<T>()[at] = relu && value < 0 ? 0 : value;
    }
  });
}

void rescale_cpu(const Tensor& x, const Tensor& mean, const Tensor& scale, const Tensor& shift,
                 const Tensor& z, const Tensor& z_scale, bool relu, Tensor& y) {
  with_element_type(x, [&]<class T>() {
    const T *in = x.data<T>(), *m = mean.data<T>(), *a = scale.data<T>(), *b = shift.data<T>();
    const T *other = z.defined() ? z.data<T>() : nullptr, *k = z_scale.data<T>();
    T* out = y.mutable_data<T>();
    parallel_rows(x.size(0), x.size(1), [=, n = x.size(1)](int64_t r) {
      const T least = relu ? 0 : -INFINITY;
      const auto write_row = [&](const auto& added) {
#pragma omp simd
        for (int64_t c = 0; c < n; ++c) {
          const T value = (in[r * n + c] - m[c]) * a[c] + b[c] + added(c);
          out[r * n + c] = value < least ? least : value;
        }
      };
      if (other == nullptr) return write_row([](int64_t) { return T(0); });
      write_row([&](int64_t c) { return other[r * n + c] * k[c]; });
    });
  });
}

}  // namespace fg::cpu
