// Packing copies a part of an operand into the order in which the GEMM's tile reads it, whatever its strides.
// So a transposed operand needs no copy of its own.
#pragma once

#include <algorithm>
#include <bit>
#include <utility>

#include "engine/cpu/isa.h"
#include "engine/cpu/matrix.h"

namespace fg::cpu {

inline constexpr int kTileRows = 6;
inline constexpr int64_t kDepth = 512;  // of a block. It is fixed, so that sums round alike on every machine

template <class T, class Set>
class Packing {
 public:
  static constexpr int kLanes = Set::kVectorBytes / sizeof(T);
  static constexpr int kTileCols = kLanes * Set::kTileVectors;
  static constexpr int64_t kPitch = kDepth + kCacheLine / sizeof(T);  // rows this far apart use all of L1

  // b as panels [panel][k][kTileCols], with the last vector filled up with zeros.
  static void panels(const ReadMatrix<T>& b, T* packed) {
    // <lab 4 panels>
    const int64_t band = b.col_stride == 1 ? 8 : b.rows;  // so that b is read along its cache lines
    Set::run([&] {
      for (int64_t k = 0; k < b.rows; k += band) {
        for (int64_t col = 0; col < b.cols; col += kLanes) {
          T* out = packed + (col / kTileCols * b.rows + k) * kTileCols + col % kTileCols;
          vector_wide(b.block(k, col, std::min(band, b.rows - k), std::min<int64_t>(kLanes, b.cols - col)),
                      out);
        }
      }
    });
    // </lab>
  }

  // Rows of a, as [row][kPitch].
  static void rows(const ReadMatrix<T>& a, T* packed) {
    Set::run([&] {
      for (int64_t row = 0; row < a.rows; ++row) {
#pragma omp simd
        for (int64_t k = 0; k < a.cols; ++k) packed[row * kPitch + k] = a.row(row)[k];
      }
    });
  }

  // A transposed a, as [strip][k][kTileRows].
  static void strips(ReadMatrix<T> a, T* packed) {
    // <lab 4 strips>
    const int64_t whole = a.row_stride == 1 ? a.rows / kTileRows * kTileRows : 0;
    for (int64_t k = 0; k < a.cols; ++k) {
      for (int64_t row = 0; row < whole; row += kTileRows) {
        std::memcpy(packed + row * a.cols + k * kTileRows, &a(row, k), kTileRows * sizeof(T));
      }
    }
    for (int64_t row = whole; row < a.rows; ++row) {
      T* out = packed + row / kTileRows * kTileRows * a.cols + row % kTileRows;
      for (int64_t k = 0; k < a.cols; ++k) out[k * kTileRows] = a(row, k);
    }
    // </lab>
  }

 private:
  using Vector = typename VectorOf<T, Set>::Type;

  // Up to kLanes columns, into one vector of each row of a panel.
  static void vector_wide(const ReadMatrix<T>& b, T* out) {
    if (b.col_stride == 1) {
      for (int64_t k = 0; k < b.rows; ++k) {
        Vector row;
        b.cols == kLanes ? load(row, b.row(k)) : Set::load_first(row, b.row(k), b.cols);
        store(out + k * kTileCols, row);
      }
      return;
    }
    int64_t k = 0;
    for (; b.row_stride == 1 && k + kLanes <= b.rows; k += kLanes) {
      transpose_square(b.block(k, 0, kLanes, b.cols), out + k * kTileCols);
    }
    for (; k < b.rows; ++k) {
      store(out + k * kTileCols, Vector{});
      for (int64_t j = 0; j < b.cols; ++j) out[k * kTileCols + j] = b(k, j);
    }
  }

  // Interleaving the first half of the vectors with the second half, log2(kLanes) times, transposes them.
  static void transpose_square(const ReadMatrix<T>& b, T* out) {
    constexpr int kRounds = std::countr_zero<unsigned>(kLanes);
    Vector rows[kLanes], mixed[kLanes];
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) {
      rows[i] = Vector{};
      if (i < b.cols) load(rows[i], &b(0, i));
    }
#pragma GCC unroll 4
    for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 8
      for (int i = 0; i < kLanes / 2; ++i) {
        interleave<0>(mixed[2 * i], rows[i], rows[i + kLanes / 2], std::make_index_sequence<kLanes>{});
        interleave<kLanes / 2>(mixed[2 * i + 1], rows[i], rows[i + kLanes / 2],
                               std::make_index_sequence<kLanes>{});
      }
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) rows[i] = mixed[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) store(out + i * kTileCols, rows[i]);
  }

  // out = x[From], y[From], x[From + 1], y[From + 1], ...
  template <int From, size_t... Lane>
  [[gnu::always_inline]] static void interleave(Vector& out, const Vector& x, const Vector& y,
                                                std::index_sequence<Lane...>) {
    shuffle<(From + Lane / 2 + Lane % 2 * kLanes)...>(out, x, y);
  }
};

}  // namespace fg::cpu
