// How kernels index strided tensors. These are plain structs, so a CUDA kernel takes them by value.
#pragma once

#include "engine/host_device.h"
#include "engine/tensor.h"

namespace fg {

// Visits out, a and b, which have one shape and any strides, in row-major order.
// Axes are merged wherever all three allow it, so contiguous tensors become a single run.
struct Walk {
  struct Offsets {
    int64_t out = 0, a = 0, b = 0;
  };

  Walk(const Tensor& out, const Tensor& a, const Tensor& b) : count(out.numel()) {
    for (int axis = out.rank() - 1; axis >= 0; --axis) {
      if (out.size(axis) == 1) continue;
      const Offsets step{out.stride(axis), a.stride(axis), b.stride(axis)};
      if (rank > 0 && continues_last_axis(step)) {
        sizes[rank - 1] *= out.size(axis);
      } else {
        sizes[rank] = out.size(axis);
        steps[rank++] = step;
      }
    }
  }

  FG_HOST_DEVICE Offsets offsets(int64_t index) const {
    Offsets at;
    for (int axis = 0; axis < rank; ++axis) {
      int64_t position = index;
      if (axis + 1 < rank) {  // the outermost axis needs no division
        index /= sizes[axis];
        position -= index * sizes[axis];
      }
      at.out += position * steps[axis].out;
      at.a += position * steps[axis].a;
      at.b += position * steps[axis].b;
    }
    return at;
  }

  int64_t count;
  int rank = 0;
  int64_t sizes[kMaxRank] = {1};  // innermost axis first
  Offsets steps[kMaxRank];

 private:
  bool continues_last_axis(const Offsets& step) const {
    const int64_t size = sizes[rank - 1];
    const Offsets& last = steps[rank - 1];
    return step.out == last.out * size && step.a == last.a * size && step.b == last.b * size;
  }
};

// `Pointer` is T* or const T*.
template <class Pointer>
struct Matrix {
  Pointer data;
  int64_t rows, cols, row_stride, col_stride;

  FG_HOST_DEVICE decltype(auto) operator()(int64_t row, int64_t col) const {
    return data[row * row_stride + col * col_stride];
  }
  FG_HOST_DEVICE Matrix transposed() const { return {data, cols, rows, col_stride, row_stride}; }
  FG_HOST_DEVICE Matrix block(int64_t row, int64_t col, int64_t height, int64_t width) const {
    return {data + (row * row_stride + col * col_stride), height, width, row_stride, col_stride};
  }
  FG_HOST_DEVICE Pointer row(int64_t index) const { return data + index * row_stride; }
};

// A tensor [batch, rows, cols] as a list of matrices.
template <class Pointer>
struct Matrices {
  Matrices(Pointer data, const Tensor& x)
      : first{data, x.size(1), x.size(2), x.stride(1), x.stride(2)}, batch_stride(x.stride(0)) {}

  FG_HOST_DEVICE Matrix<Pointer> operator[](int64_t index) const {
    return {first.data + index * batch_stride, first.rows, first.cols, first.row_stride, first.col_stride};
  }

  // Attention's view. Matrix `index` is head index % heads, a band of columns, of sample index / heads.
  FG_HOST_DEVICE Matrix<Pointer> head(int64_t index, int64_t heads) const {
    const int64_t width = first.cols / heads;
    return (*this)[index / heads].block(0, index % heads * width, first.rows, width);
  }

  Matrix<Pointer> first;
  int64_t batch_stride;
};

// A tensor [B, H, N, M] of attention's scores, as a matrix for each head of each sample. It may be undefined.
template <class Pointer>
struct ScoreMatrices {
  ScoreMatrices(Pointer data, const Tensor& x) : defined(x.defined()) {
    if (!defined) return;
    first = {data, x.size(2), x.size(3), x.stride(2), x.stride(3)};
    heads = x.size(1);
    sample_stride = x.stride(0);
    head_stride = x.stride(1);
  }

  FG_HOST_DEVICE Matrix<Pointer> operator[](int64_t index) const {
    Matrix<Pointer> matrix = first;
    matrix.data = first.data + (index / heads * sample_stride + index % heads * head_stride);
    return matrix;
  }

  bool defined;
  Matrix<Pointer> first = {};
  int64_t heads = 1, sample_stride = 0, head_stride = 0;
};

}  // namespace fg
