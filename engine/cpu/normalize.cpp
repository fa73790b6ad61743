// The maths is derived beside normalize in autograd/fused_ops.cpp.
#include "engine/backend.h"
#include "engine/cpu/matrix.h"
#include "engine/cpu/reduce.h"

namespace fg {

using namespace cpu;

template <>
void Reference::normalize(Norm norm, In input, Out output, Out norms) const {
  with_element_type(input, [&]<class T>() {
    const auto x = read_matrix<T>(input);
    const auto y = write_matrix<T>(output);
    for (int64_t r = 0; r < x.rows; ++r) {
      T total = 0;
      for (int64_t i = 0; i < x.cols; ++i) total += norm.term(x(r, i));
      const T length = norms.mutable_data<T>()[r] = norm.length(total);
      for (int64_t i = 0; i < x.cols; ++i) y(r, i) = x(r, i) / length;
    }
  });
}

template <>
void Reference::normalize_backward(Norm norm, In output, In norms, In doutput, Out dinput) const {
  with_element_type(output, [&]<class T>() {
    const auto y = read_matrix<T>(output), dy = read_matrix<T>(doutput);
    const auto dx = write_matrix<T>(dinput);
    for (int64_t r = 0; r < y.rows; ++r) {
      T along = 0;
      for (int64_t i = 0; i < y.cols; ++i) along += dy(r, i) * y(r, i);
      for (int64_t i = 0; i < y.cols; ++i) {
        dx(r, i) = norm.gradient(y(r, i), dy(r, i), along, norms.data<T>()[r]);
      }
    }
  });
}

template <>
void Cpu::normalize(Norm norm, In input, Out output, Out norms) const {
  with_element_type(input, [&]<class T>() {
    const auto rows = read_matrix<T>(input);
    T *out = output.mutable_data<T>(), *lengths = norms.mutable_data<T>();
    parallel_rows(rows.rows, rows.cols, [=](int64_t r) {
      const T* x = rows.row(r);
      const T length = lengths[r] =
          norm.length(row_sum<T>(rows.cols, [=](int64_t i) { return norm.term(x[i]); }));
#pragma omp simd
      for (int64_t i = 0; i < rows.cols; ++i) out[r * rows.cols + i] = x[i] / length;
    });
  });
}

template <>
void Cpu::normalize_backward(Norm norm, In output, In norms, In doutput, Out dinput) const {
  with_element_type(output, [&]<class T>() {
    const auto ys = read_matrix<T>(output), dys = read_matrix<T>(doutput);
    const auto dxs = write_matrix<T>(dinput);
    const T* lengths = norms.data<T>();
    parallel_rows(ys.rows, ys.cols, [=](int64_t r) {
      const T *y = ys.row(r), *dy = dys.row(r);
      const T along = row_sum<T>(ys.cols, [=](int64_t i) { return dy[i] * y[i]; }), length = lengths[r];
#pragma omp simd
      for (int64_t i = 0; i < ys.cols; ++i) dxs.row(r)[i] = norm.gradient(y[i], dy[i], along, length);
    });
  });
}

}  // namespace fg
