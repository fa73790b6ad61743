// The tuned GEMM: one template, written with the compiler's vector types, for every instruction set.
//
//   for each block of b, kDepth rows by as many columns as fit in L2:   pack it into panels
//     for each 6 rows of a:                                             they stay in L1
//       for each panel:                                                 one tile of c, in registers
//
// Packing lays a panel out in the order that the tile reads it, whatever b's strides. So a transposed operand
// needs no copy of its own.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "engine/cpu/isa.h"
#include "engine/cpu/matrix.h"

namespace fg::cpu {

inline constexpr int kTileRows = 6;
inline constexpr int64_t kDepth = 256;                 // fixed, so that sums round alike on every machine
inline constexpr int64_t kPackedRows = 8 * kTileRows;  // of a, at a time: whole cache lines of a transposed a

int64_t packed_block_bytes();  // half of the L2 cache
void* packing_buffer();        // this thread's: a block of b, then kPackedRows rows of a

template <class T, class Set>
class PackedGemm {
 public:
  static constexpr int kLanes = Set::kVectorBytes / sizeof(T);
  static constexpr int kTileCols = kLanes * Set::kTileVectors;

  static int64_t block_cols() { return packed_block_bytes() / (kDepth * sizeof(T) * kTileCols) * kTileCols; }

  static void multiply(ReadMatrix<T> a, ReadMatrix<T> b, const T* bias, WriteMatrix<T> c) {
    T* panels = static_cast<T*>(packing_buffer());
    for (int64_t col = 0; col < c.cols; col += block_cols()) {
      const int64_t width = std::min(block_cols(), c.cols - col);
      const WriteMatrix<T> out = c.block(0, col, c.rows, width);
      for (int64_t k = 0; k < a.cols; k += kDepth) {
        const int64_t depth = std::min(kDepth, a.cols - k);
        Set::run([&] { pack_b(b.block(k, col, depth, width), panels); });
        // The first block adds its product to the bias, a matrix with row stride 0. Later ones add to c.
        const ReadMatrix<T> addend =
            k > 0 ? read_only(out) : ReadMatrix<T>{bias ? bias + col : bias, 1, width, 0, 1};
        multiply_block(a.block(0, k, a.rows, depth), panels, addend, out);
      }
    }
  }

 private:
  using Vector = typename VectorOf<T, Set>::Type;

  static void multiply_block(ReadMatrix<T> a, T* panels, ReadMatrix<T> addend, WriteMatrix<T> c) {
    T* packed_a = panels + kDepth * block_cols();
    for (int64_t row = 0; row < c.rows; row += kTileRows) {
      const int64_t height = std::min<int64_t>(kTileRows, c.rows - row);
      ReadMatrix<T> strip = a.block(row, 0, height, a.cols);
      if (a.col_stride != 1) {  // contiguous rows are read in place
        if (row % kPackedRows == 0) {
          Set::run([&] { pack_a(a.block(row, 0, std::min(kPackedRows, a.rows - row), a.cols), packed_a); });
        }
        strip = {packed_a + row % kPackedRows * a.cols, height, a.cols, 1, kTileRows};
      }
      for (int64_t col = 0; col < c.cols; col += kTileCols) {
        const int64_t width = std::min<int64_t>(kTileCols, c.cols - col);
        fitting_tile(strip, panels + col * a.cols,
                     addend.data ? addend.block(row, col, height, width) : addend,
                     c.block(row, col, height, width));
      }
    }
  }

  // At the edges of c, shrinks the tile to the rows and vectors that are left.
  template <int Rows = kTileRows, int Vectors = Set::kTileVectors>
  static void fitting_tile(const ReadMatrix<T>& a, const T* panel, const ReadMatrix<T>& addend,
                           const WriteMatrix<T>& c) {
    if constexpr (Rows > 1) {
      if (c.rows < Rows) return fitting_tile<Rows - 1, Vectors>(a, panel, addend, c);
    }
    if constexpr (Vectors > 1) {
      if (c.cols <= int64_t{Vectors - 1} * kLanes) {
        return fitting_tile<Rows, Vectors - 1>(a, panel, addend, c);
      }
    }
    Set::run([&] { tile<Rows, Vectors>(a, panel, addend, c); });
  }

  // Each k loads Vectors + Rows values and does Vectors * Rows multiply-adds with them.
  template <int Rows, int Vectors>
  [[gnu::always_inline]] static void tile(ReadMatrix<T> a, const T* panel, ReadMatrix<T> addend,
                                          WriteMatrix<T> c) {
    Vector sums[Rows][Vectors] = {};
    for (int i = 0; i < Rows; ++i) {
      for (int j = 0; j < Vectors; ++j) __builtin_prefetch(&c(i, j * kLanes), /*for writing*/ 1);
    }
    for (int64_t k = 0; k < a.cols; ++k, panel += kTileCols) {
      Vector b[Vectors];
      for (int j = 0; j < Vectors; ++j) load(b[j], panel + j * kLanes);
      for (int i = 0; i < Rows; ++i) {
        for (int j = 0; j < Vectors; ++j) sums[i][j] += a(i, k) * b[j];
      }
    }

    T edge[Rows][Vectors * kLanes];  // a tile that overhangs c goes through here
    const bool whole = c.cols == int64_t{Vectors} * kLanes;
#pragma GCC unroll 6
    for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < Vectors; ++j) {
        Vector start = {};
        if (whole && addend.data) load(start, addend.row(i) + j * kLanes);
        store((whole ? c.row(i) : edge[i]) + j * kLanes, start + sums[i][j]);
      }
    }
    if (whole) return;
    for (int i = 0; i < Rows; ++i) {
      for (int64_t j = 0; j < c.cols; ++j) c.row(i)[j] = (addend.data ? addend.row(i)[j] : 0) + edge[i][j];
    }
  }

  // [strip][k][kTileRows]
  [[gnu::always_inline]] static void pack_a(ReadMatrix<T> a, T* packed) {
    for (int64_t k = 0; k < a.cols; ++k) {
      for (int64_t row = 0; row < a.rows; row += kTileRows) {
        T* out = packed + row * a.cols + k * kTileRows;
        if (a.row_stride == 1 && row + kTileRows <= a.rows) {
          std::memcpy(out, &a(row, k), kTileRows * sizeof(T));
        } else {
          for (int64_t i = 0; i < std::min<int64_t>(kTileRows, a.rows - row); ++i) out[i] = a(row + i, k);
        }
      }
    }
  }

  // [panel][k][kTileCols], with the last vector filled up with zeros.
  [[gnu::always_inline]] static void pack_b(ReadMatrix<T> b, T* panels) {
    const auto place = [=](int64_t k, int64_t col) {
      return panels + col / kTileCols * kTileCols * b.rows + k * kTileCols + col % kTileCols;
    };
    // Whole vectors first, in the order of b's memory.
    const int64_t fast_cols = b.cols / kLanes * kLanes;
    int64_t fast_rows = 0;
    if (b.col_stride == 1) {
      fast_rows = b.rows;
      for (int64_t k = 0; k < fast_rows; ++k) {
        for (int64_t col = 0; col < fast_cols; col += kLanes) {
          std::memcpy(place(k, col), &b(k, col), sizeof(Vector));
        }
      }
    } else if (b.row_stride == 1) {
      fast_rows = b.rows / kLanes * kLanes;
      for (int64_t col = 0; col < fast_cols; col += kLanes) {
        for (int64_t k = 0; k < fast_rows; k += kLanes) {
          transpose_square(&b(k, col), b.col_stride, place(k, col));
        }
      }
    }
    for (int64_t col = 0; col < b.cols; col += kLanes) {
      for (int64_t k = col < fast_cols ? fast_rows : 0; k < b.rows; ++k) {
        T* out = place(k, col);
        store(out, Vector{});
        for (int64_t j = 0; j < std::min<int64_t>(kLanes, b.cols - col); ++j) out[j] = b(k, col + j);
      }
    }
  }

  // Interleaving the top half of the rows with the bottom half, log2(kLanes) times, transposes them.
  [[gnu::always_inline]] static void transpose_square(const T* in, int64_t in_stride, T* out) {
    constexpr int kRounds = std::countr_zero<unsigned>(kLanes);
    Vector rows[kLanes], mixed[kLanes];
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) load(rows[i], in + i * in_stride);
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
#ifdef __clang__
    out = __builtin_shufflevector(x, y, (From + Lane / 2 + Lane % 2 * kLanes)...);
#else
    out = __builtin_shuffle(x, y, decltype(x < y){(From + Lane / 2 + Lane % 2 * kLanes)...});
#endif
  }

  // Vectors go by reference: by value, their calling convention would depend on the instruction set.
  [[gnu::always_inline]] static void load(Vector& v, const T* from) { std::memcpy(&v, from, sizeof v); }
  [[gnu::always_inline]] static void store(T* to, const Vector& v) { std::memcpy(to, &v, sizeof v); }
};

}  // namespace fg::cpu
