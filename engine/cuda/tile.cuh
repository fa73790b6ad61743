// One tile of a matrix product, made by one block. Its 16 x 16 threads each sum R x R elements in registers.
// With R = 4, an element loaded from global memory is used 64 times,
// and one loaded from shared memory 4 times.
#pragma once

#include "engine/cuda/common.cuh"

namespace fg::FG_GPU {

inline constexpr int kTileThreads = 16;  // along each side

template <class T, int R>
struct Tile {
  static constexpr int kSide = kTileThreads * R, kDepth = 16;
  static constexpr int kPitch = kSide + 4;  // keeps rows aligned, and spreads a column over the banks
  static constexpr int kRoom = 2 * kDepth * kPitch;  // elements of shared memory that add_product needs

  // Where this thread's value[i][j] lies in the tile.
  __device__ static int row(int i) { return static_cast<int>(threadIdx.x) / kTileThreads * R + i; }
  __device__ static int col(int j) { return static_cast<int>(threadIdx.x) % kTileThreads * R + j; }

  // The rows of m from `first` on that fit in a tile.
  template <class M>
  __device__ static M band(const M& m, int64_t first) {
    return m.block(first, 0, m.rows - first < kSide ? m.rows - first : kSide, m.cols);
  }

  // Calls body(i, j) for this thread's elements within `rows` and `cols`.
  template <class Body>
  __device__ static void each(int64_t rows, int64_t cols, Body body) {
    for (int i = 0; i < R; ++i) {
      for (int j = 0; j < R; ++j) {
        if (row(i) < rows && col(j) < cols) body(i, j);
      }
    }
  }

  // part[k * kPitch + i] = m(i, first_k + k), or 0 outside m, for k < kDepth and i < kSide.
  // Neighbouring threads follow whichever axis of m is contiguous, so that their loads coalesce.
  template <class M>
  __device__ static void stage(const M& m, int64_t first_k, T* part) {
    // <lab 6 stage>
    const int thread = static_cast<int>(threadIdx.x);
    const bool along_i = m.row_stride == 1;
    const int i = along_i ? thread % kSide : thread / kDepth, i_step = along_i ? 0 : kBlock / kDepth;
    const int k = along_i ? thread / kSide : thread % kDepth, k_step = along_i ? kBlock / kSide : 0;
    T loaded[R];  // a store waits for its load, so all the loads go first
    for (int n = 0; n < R; ++n) {
      const int64_t row = i + n * i_step, col = first_k + k + n * k_step;
      loaded[n] = row < m.rows && col < m.cols ? m(row, col) : T(0);
    }
    for (int n = 0; n < R; ++n) part[(k + n * k_step) * kPitch + i + n * i_step] = loaded[n];
    // </lab>
  }

  // value += a b^T, for two bands. The whole block calls it, and may use `room` again as soon as it returns.
  // `room` is aligned to 16 bytes.
  template <class A, class B>
  __device__ void add_product(const A& a, const B& b, T* room) {
    T* a_part = room;
    T* b_part = room + kDepth * kPitch;
    // <lab 6 add_product>
    const bool has_output = row(0) < a.rows && col(0) < b.rows;
    for (int64_t first_k = 0; first_k < a.cols; first_k += kDepth) {
      stage(a, first_k, a_part);
      stage(b, first_k, b_part);
      __syncthreads();
      for (int k = 0; has_output && k < kDepth; ++k) {
        const Run from_a = run_at(a_part, k * kPitch + row(0)), from_b = run_at(b_part, k * kPitch + col(0));
        for (int i = 0; i < R; ++i) {
          for (int j = 0; j < R; ++j) value[i][j] += from_a.value[i] * from_b.value[j];
        }
      }
      __syncthreads();  // no thread may stage the next parts while another still reads these
    }
    // </lab>
  }

  T value[R][R] = {};

 private:
  // R neighbours, read from shared memory in one instruction.
  struct alignas(R == 4 ? 16 : alignof(T)) Run {
    T value[R];
  };
  __device__ static Run run_at(const T* part, int first) {
    return *reinterpret_cast<const Run*>(part + first);
  }
};

}  // namespace fg::FG_GPU
