// Packing copies a part of an operand into the order in which the GEMM's tile reads it, whatever its strides.
// So a transposed operand needs no copy of its own.
#pragma once

#include <algorithm>
#include <utility>

#include "engine/cpu/isa.h"
#include "engine/cpu/matrix.h"

namespace fg::cpu {

inline constexpr int kTileRows = 6;
inline constexpr int64_t kDepth = 1024;  // of a block. It is fixed, so sums round alike on every machine

template <class T, class Set>
class Packing {
 public:
  static constexpr int kLanes = Set::kVectorBytes / sizeof(T);
  static constexpr int kTileCols = kLanes * Set::kTileVectors;

  // b as panels [panel][k][kTileCols], with the last vector filled up with zeros.
  static void panels(const ReadMatrix<T>& b, T* packed) {
    // <lab 4 panels>
    const int64_t band = b.col_stride == 1 ? kBand : b.rows;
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

  // A transposed a, as [strip][k][kTileRows].
  static void strips(ReadMatrix<T> a, T* packed) {
    // <lab 4 strips>
    const int64_t whole = a.row_stride == 1 ? a.rows / kTileRows * kTileRows : 0;
    for (int64_t left = 0; left < a.cols; left += kBand) {
      const int64_t right = std::min(left + kBand, a.cols);
      for (int64_t row = 0; row < whole; row += kTileRows) {
        for (int64_t k = left; k < right; ++k) {
          std::memcpy(packed + row * a.cols + k * kTileRows, &a(row, k), kTileRows * sizeof(T));
        }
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
  static constexpr int64_t kBand = 8;  // so many k at a time read and write whole cache lines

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

  static void transpose_square(const ReadMatrix<T>& b, T* out) {
    Vector rows[kLanes];
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) {
      rows[i] = Vector{};
      if (i < b.cols) load(rows[i], &b(0, i));
    }
    swap_corners<kLanes / 2>(rows, std::make_index_sequence<kLanes>{});
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) store(out + i * kTileCols, rows[i]);
  }

  // The transpose of [A B; C D] is [A^T C^T; B^T D^T]. So swap B and C, whose side is Side, and then do the
  // same within each quarter.
  template <int Side, size_t... Lane>
  [[gnu::always_inline]] static void swap_corners(Vector (&rows)[kLanes],
                                                  std::index_sequence<Lane...> lanes) {
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) {
      if ((i & Side) != 0) continue;
      const Vector upper = rows[i], lower = rows[i + Side];
      shuffle<((Lane & Side) == 0 ? Lane : kLanes + Lane - Side)...>(rows[i], upper, lower);
      shuffle<((Lane & Side) == 0 ? Lane + Side : kLanes + Lane)...>(rows[i + Side], upper, lower);
    }
    if constexpr (Side > 1) swap_corners<Side / 2>(rows, lanes);
  }
};

}  // namespace fg::cpu
