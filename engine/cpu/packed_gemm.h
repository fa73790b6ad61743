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

inline constexpr int64_t kPackedRows = 8 * kTileRows;  // of a transposed a at a time, to use its cache lines

inline constexpr int64_t kMostBlockBytes = 512 << 10;

int64_t packed_block_bytes();  // at most half of L2, which also holds the next block
void* packing_buffer();        // this thread's: a block of b, then kPackedRows rows of a

template <class T, class Set, class Arithmetic = Floats>
class PackedGemm {
 public:
  using Pack = Packing<T, Set>;
  using Element = T;
  static constexpr int kLanes = Pack::kLanes, kTileCols = Pack::kTileCols;

  static int64_t block_cols(int64_t depth) {
    return packed_block_bytes() / (depth * sizeof(T) * kTileCols) * kTileCols;
  }

  // Columns `first` onwards of a b + bias, where `first` starts a panel.
  // `packed` is all of b as panels, or null.
  static void multiply(const ReadMatrix<T>& a, const ReadMatrix<T>& b, const T* bias, const WriteMatrix<T>& c,
                       int64_t first = 0, const T* packed = nullptr) {
    if (packed && c.rows == 1 && a.col_stride == 1 && c.cols >= kStreams * kTileCols) {
      const int64_t part = c.cols / (kStreams * kTileCols) * kTileCols, done = kStreams * part;
      Set::run(
          [&] { multiply_row(a, packed + first * a.cols, bias ? bias + first : nullptr, c.data, part); });
      return multiply(a, b, bias, c.block(0, done, 1, c.cols - done), first + done, packed);
    }
    T* buffer = static_cast<T*>(packing_buffer());
    // Each k of a transposed a lies in other cache lines, and fewer of those can be fetched ahead.
    const int64_t depth = a.col_stride == 1 ? kDepth : kDepth / 2;
    // The first block comes unannounced. With few rows that wait counts, and a small block shortens it.
    const int64_t end = first + c.cols,
                  step = packed && c.rows <= kPackedRows ? kTileCols : block_cols(depth);
    const auto block_at = [&](int64_t k, int64_t col) -> ReadMatrix<T> {
      const int64_t height = std::min(depth, b.rows - k), width = std::min(step, end - col);
      if (!packed) return b.block(k, col, height, width);
      return {packed + col * b.rows + k * kTileCols, ceil_div(width, kTileCols), height * kTileCols,
              b.rows * kTileCols, 1};
    };
    // The next block arrives at the pace at which this one is used.
    const int64_t burst = ceil_div(kLinesPerFetch, ceil_div(c.rows, kTileRows));
    // One strip reads packed panels once, in order. With a whole line in each load, the CPU's own prefetcher
    // is faster.
    const bool prefetches = !(packed && c.rows <= kTileRows && Set::kVectorBytes == kCacheLine);
    // Short rows of whole vectors are as good as a panel.
    const bool in_place = !packed && b.col_stride == 1 && b.row_stride < kFarApart && c.cols % kLanes == 0;

    for (int64_t col = first; col < end; col += step) {
      const WriteMatrix<T> out = c.block(0, col - first, c.rows, std::min(step, end - col));
      for (int64_t k = 0; k < a.cols; k += depth) {
        const ReadMatrix<T> block = block_at(k, col),
                            left = a.block(0, k, a.rows, std::min(depth, a.cols - k));
        if (!packed && !in_place) Pack::panels(block, buffer);
        const Panels right = in_place ? Panels{block.data, b.row_stride, 1}
                             : packed ? Panels{block.data, kTileCols, b.rows}
                                      : Panels{buffer, kTileCols, left.cols};
        const int64_t next_k = k + depth < a.cols ? k + depth : 0, next_col = next_k > 0 ? col : col + step;
        Prefetchers prefetch;
        if (prefetches && next_col < end) prefetch.b = Prefetcher(block_at(next_k, next_col), burst);
        // The first block adds its product to the bias, a matrix with row stride 0. Later ones add to c.
        const ReadMatrix<T> addend{k > 0  ? out.data
                                   : bias ? bias + col
                                          : kZeros,
                                   out.rows, out.cols, k > 0 ? out.row_stride : 0, 1};
        multiply_block(left, right, addend, out, buffer + depth * step, prefetch);
      }
    }
  }

 private:
  static constexpr T kZeros[kMostBlockBytes / (kDepth / 2) / sizeof(T)] = {};
  static constexpr int64_t kFarApart = 256;  // rows with such a stride evict each other from L1

  static constexpr int kStreams = 4;

  // One row uses each weight once, so only the speed of memory counts. A core gets more from several places
  // at once than from one, so it works on a panel in each of kStreams parts of b, which have `part` columns.
  // The sums are those of the tiles, bit for bit.
  [[gnu::always_inline]] static void multiply_row(const ReadMatrix<T>& a, const T* packed, const T* bias,
                                                  T* c, int64_t part) {
    using Vector = typename VectorOf<T, Set>::Type;
    constexpr int kVectors = kStreams * Set::kTileVectors;
    for (int64_t col = 0; col < part; col += kTileCols) {
      for (int64_t top = 0; top < a.cols; top += kDepth) {
        Vector sums[kVectors] = {}, next;
        for (int64_t k = top; k < std::min(top + kDepth, a.cols); ++k) {
#pragma GCC unroll 16
          for (int i = 0; i < kVectors; ++i) {
            const T* panel = packed + (i / Set::kTileVectors * part + col) * a.cols;
            load(next, panel + k * kTileCols + i % Set::kTileVectors * kLanes);
            Arithmetic::multiply_add(sums[i], a.data[k], next);
          }
        }
#pragma GCC unroll 16
        for (int i = 0; i < kVectors; ++i) {
          const int64_t at = i / Set::kTileVectors * part + col + i % Set::kTileVectors * kLanes;
          load(next, top > 0 ? c + at : bias ? bias + at : kZeros);
          next += sums[i];
          store(c + at, next);
        }
      }
    }
  }

  // The panel that begins at column j is at data + j * spacing.
  struct Panels {
    const T* data;
    int64_t row_stride, spacing;
  };

  static void multiply_block(const ReadMatrix<T>& a, const Panels& b, const ReadMatrix<T>& addend,
                             const WriteMatrix<T>& c, T* packed_a, Prefetchers& prefetch) {
    // Packing a pays if enough panels then read it.
    const bool by_rows = a.col_stride == 1;
    const bool packs =
        std::max(a.row_stride, a.col_stride) >= kFarApart && c.cols > (by_rows ? 4 : 1) * kTileCols;
    const int64_t group = !packs ? c.rows : by_rows ? kTileRows : kPackedRows;
    const int64_t down = !packs    ? a.row_stride
                         : by_rows ? Pack::kPitch
                                   : 1,
                  along = !packs || by_rows ? a.col_stride : kTileRows;
    for (int64_t top = 0; top < c.rows; top += group) {
      const int64_t bottom = std::min(top + group, c.rows);
      if (packs) {
        by_rows ? Pack::rows(a.block(top, 0, bottom - top, a.cols), packed_a)
                : Pack::strips(a.block(top, 0, bottom - top, a.cols), packed_a);
        prefetch.a =
            bottom < a.rows
                ? Prefetcher(a.block(bottom, 0, std::min(group, a.rows - bottom), a.cols), by_rows ? 1 : 3)
                : Prefetcher();
      }
      for (int64_t row = top; row < bottom; row += kTileRows) {
        const int64_t height = std::min<int64_t>(kTileRows, bottom - row);
        const ReadMatrix<T> strip{packs ? packed_a + (row - top) * a.cols : a.row(row), height, a.cols, down,
                                  along};
        for (int64_t col = 0; col < c.cols; col += kTileCols) {
          const int64_t width = std::min<int64_t>(kTileCols, c.cols - col);
          Tile<T, Set, Arithmetic>::multiply(
              strip, {b.data + col * b.spacing, a.cols, width, b.row_stride, 1},
              addend.block(row, col, height, width), c.block(row, col, height, width), prefetch);
        }
      }
    }
  }
};

}  // namespace fg::cpu
