// Host tensors as matrices.
#pragma once

#include "engine/strided.h"

namespace fg::cpu {

template <class T>
using ReadMatrix = Matrix<const T*>;
template <class T>
using WriteMatrix = Matrix<T*>;

// x is [rows, cols].
template <class T>
ReadMatrix<T> read_matrix(const Tensor& x) {
  return {x.data<T>(), x.size(0), x.size(1), x.stride(0), x.stride(1)};
}
template <class T>
WriteMatrix<T> write_matrix(Tensor& x) {
  return {x.mutable_data<T>(), x.size(0), x.size(1), x.stride(0), x.stride(1)};
}

// x is [batch, rows, cols].
template <class T>
Matrices<const T*> read_matrices(const Tensor& x) {
  return {x.data<T>(), x};
}
template <class T>
Matrices<T*> write_matrices(Tensor& x) {
  return {x.mutable_data<T>(), x};
}

template <class T>
ReadMatrix<T> read_only(const WriteMatrix<T>& m) {
  return {m.data, m.rows, m.cols, m.row_stride, m.col_stride};
}

}  // namespace fg::cpu
