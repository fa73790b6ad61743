// A panel is a block of a float32 matrix, copied into shared memory 16 bytes at a time.
#pragma once

#include "engine/cuda/quad.cuh"

namespace fg::FG_GPU {

// Whether every row of m is made of whole, aligned quads.
template <class Pointer>
__device__ bool is_in_quads(const Matrix<Pointer>& m) {
  return m.col_stride == 1 && (m.cols | m.row_stride) % 4 == 0 &&
         reinterpret_cast<uintptr_t>(m.data) % 16 == 0;
}

// m from (row, col) on. It may be empty.
template <class Pointer>
__device__ Matrix<Pointer> from(const Matrix<Pointer>& m, int64_t row, int64_t col) {
  return m.block(row, col, m.rows - row, m.cols - col);
}

// m(row, col + j) = four.value[j], as far as m reaches.
__device__ inline void store_quad(const WriteMatrix<float>& m, int row, int col, const Quad<float>& four) {
  if (row >= m.rows || col >= m.cols) return;
  if (is_in_quads(m)) {
    quad_at(m.row(row) + col) = four;
    return;
  }
  for (int j = 0; j < 4; ++j) {
    if (col + j < m.cols) m(row, col + j) = four.value[j];
  }
}

// A format says how a panel keeps its numbers. tensor_cores.cuh has two more.
struct Fp32 {
  using Element = float;
  static constexpr int kPadding = 4;
  __device__ static float round(float x) { return x; }
};

template <class Format, int Rows, int Cols>
struct alignas(32) Panel {
  using Element = typename Format::Element;
  static constexpr int kPitch = Cols + Format::kPadding;  // spreads a column over the banks

  __device__ Element* at(int row, int col) { return value + row * kPitch + col; }
  __device__ const Element* at(int row, int col) const { return value + row * kPitch + col; }

  __device__ void set(int row, int col, const Quad<float>& four) {
    Quad<Element> rounded;
    for (int j = 0; j < 4; ++j) rounded.value[j] = Format::round(four.value[j]);
    quad_at(at(row, col)) = rounded;
  }

  Element value[Rows * kPitch];
};

// One thread's share of a panel, on its way through registers. Loading is apart from storing, so that all the
// loads are in flight together, and the thread can do other work while they are.
template <int Rows, int Cols, int Threads>
struct Share {
  static constexpr int kAcross = Cols / 4, kRowStep = Threads / kAcross, kCount = Rows / kRowStep;

  __device__ static int row(int i) { return static_cast<int>(threadIdx.x) / kAcross + i * kRowStep; }
  __device__ static int col() { return static_cast<int>(threadIdx.x) % kAcross * 4; }

  // The top left corner of `source`, with 0 where that ends.
  __device__ explicit Share(const ReadMatrix<float>& source) : m(source) {
    if (!is_in_quads(m) || col() >= m.cols) return;
    const int rows = m.rows < Rows ? static_cast<int>(m.rows) : Rows;
    const float* next = m.row(row(0)) + col();
#pragma unroll
    for (int i = 0; i < kCount; ++i, next += kRowStep * m.row_stride) {
      if (row(i) < rows) fours[i] = quad_at(next);
    }
  }

  template <class Format>
  __device__ void store(Panel<Format, Rows, Cols>& panel) const {
    if (is_in_quads(m)) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) panel.set(row(i), col(), fours[i]);
      return;
    }
#pragma unroll 1  // any other matrix is loaded only now, one element at a time
    for (int at = static_cast<int>(threadIdx.x); at < Rows * Cols; at += Threads) {
      const int i = at / Cols, j = at % Cols;
      *panel.at(i, j) = Format::round(i < m.rows && j < m.cols ? m(i, j) : 0);
    }
  }

  ReadMatrix<float> m;
  Quad<float> fours[kCount] = {};
};

}  // namespace fg::FG_GPU
