// The tuned GEMM: one template, written with the compiler's vector types, for every instruction set.
//
//   for each block of b, kDepth rows by as many columns as fit in L2:   pack it into panels
//     for each 6 rows of a:                                             they stay in L1
//       for each panel:                                                 one tile of c, in registers
//
// Meanwhile the tiles ask for the next rows of a and the next block of b. So a product of few rows, which
// uses each weight only a few times, runs at the speed of memory or of the arithmetic, and not of their sum.
#pragma once

#include "engine/cpu/gemm_tile.h"

namespace fg::cpu {

inline constexpr int64_t kPackedRows = 4 * kTileRows;  // of a transposed a at a time, to use its cache lines

int64_t packed_block_bytes();  // a quarter of L2, which also holds the next block
void* packing_buffer();        // this thread's: a block of b, then kPackedRows rows of a

template <class T, class Set, class Arithmetic = Floats>
class PackedGemm {
  using Pack = Packing<T, Set>;

 public:
  using Element = T;
  static constexpr int kLanes = Pack::kLanes, kTileCols = Pack::kTileCols;

  static int64_t block_cols() { return packed_block_bytes() / (kDepth * sizeof(T) * kTileCols) * kTileCols; }

  // A b that is used many times can be packed once: each kDepth rows of it, as panels.
  static int64_t packed_cols(int64_t cols) { return ceil_div(cols, kTileCols) * kTileCols; }
  static void pack(ReadMatrix<T> b, int64_t block, T* packed) {
    const int64_t k = block * kDepth;
    Pack::panels(b.block(k, 0, std::min(kDepth, b.rows - k), b.cols), packed + k * packed_cols(b.cols));
  }

  // Columns `first` onwards of a b + bias, where `first` starts a panel. `packed` is all of b, or null.
  static void multiply(ReadMatrix<T> a, ReadMatrix<T> b, const T* bias, WriteMatrix<T> c, int64_t first = 0,
                       const T* packed = nullptr) {
    T* buffer = static_cast<T*>(packing_buffer());
    const int64_t end = first + c.cols, step = block_cols();
    const auto block_at = [&](int64_t k, int64_t col) -> ReadMatrix<T> {
      const int64_t depth = std::min(kDepth, b.rows - k), width = std::min(step, end - col);
      if (!packed) return b.block(k, col, depth, width);
      return {packed + k * packed_cols(b.cols) + col * depth, 1, depth * width, 0, 1};
    };
    // The next block arrives at the pace at which this one is used.
    constexpr int64_t kLinesOfPanel = ceil_div(kFetchEvery * kTileCols * sizeof(T), kCacheLine);
    const int64_t burst = ceil_div(kLinesOfPanel, ceil_div(c.rows, kTileRows));

    for (int64_t col = first; col < end; col += step) {
      const WriteMatrix<T> out = c.block(0, col - first, c.rows, std::min(step, end - col));
      for (int64_t k = 0; k < a.cols; k += kDepth) {
        if (!packed) Pack::panels(block_at(k, col), buffer);
        const int64_t next_k = k + kDepth < a.cols ? k + kDepth : 0, next_col = next_k > 0 ? col : col + step;
        Ahead ahead{{}, next_col < end ? Lookahead(block_at(next_k, next_col), burst) : Lookahead()};
        // The first block adds its product to the bias, a matrix with row stride 0. Later ones add to c.
        const ReadMatrix<T> addend =
            k > 0 ? read_only(out) : ReadMatrix<T>{bias ? bias + col : bias, 1, out.cols, 0, 1};
        multiply_block(a.block(0, k, a.rows, std::min(kDepth, a.cols - k)),
                       packed ? block_at(k, col).data : buffer, addend, out, buffer + kDepth * step, ahead);
      }
    }
  }

 private:
  static void multiply_block(ReadMatrix<T> a, const T* panels, ReadMatrix<T> addend, WriteMatrix<T> c,
                             T* packed_a, Ahead& ahead) {
    // Far-apart rows of a evict each other from L1. Packing them pays if several panels then read them.
    const bool packs = std::max(a.row_stride, a.col_stride) >= kDepth && c.cols > kTileCols;
    const int64_t group = a.col_stride == 1 ? kTileRows : kPackedRows;
    for (int64_t top = 0; top < c.rows; top += group) {
      const ReadMatrix<T> rows = a.block(top, 0, std::min(group, a.rows - top), a.cols);
      if (packs) {
        a.col_stride == 1 ? Pack::rows(rows, packed_a) : Pack::strips(rows, packed_a);
        const int64_t next = top + rows.rows;
        ahead.a =
            next < a.rows ? Lookahead(a.block(next, 0, std::min(group, a.rows - next), a.cols)) : Lookahead();
      }
      for (int64_t row = 0; row < rows.rows; row += kTileRows) {
        const int64_t height = std::min<int64_t>(kTileRows, rows.rows - row);
        const ReadMatrix<T> strip =
            !packs              ? rows.block(row, 0, height, a.cols)
            : a.col_stride == 1 ? ReadMatrix<T>{packed_a, height, a.cols, Pack::kPitch, 1}
                                : ReadMatrix<T>{packed_a + row * a.cols, height, a.cols, 1, kTileRows};
        for (int64_t col = 0; col < c.cols; col += kTileCols) {
          const int64_t width = std::min<int64_t>(kTileCols, c.cols - col);
          Tile<T, Set, Arithmetic>::multiply(
              strip, panels + col * a.cols,
              addend.data ? addend.block(top + row, col, height, width) : addend,
              c.block(top + row, col, height, width), ahead);
        }
      }
    }
  }
};

}  // namespace fg::cpu
