// The tuned GEMM: one template, written with the compiler's vector types, for every instruction set.
//
//   for each kDepth columns of a:                         if a is transposed, pack them into strips
//     for each block of these rows of b that fits in L2:  pack it into panels
//       for each 6 rows of a, and each panel:             one tile of c, in registers
//
// Meanwhile the tiles ask for the next block of b. So a product of few rows, which uses each weight only a
// few times, runs at the speed of memory or of the arithmetic, and not of their sum.
#pragma once

#include "engine/cpu/gemm_tile.h"

namespace fg::cpu {

inline constexpr int64_t kMostBlockBytes = 512 << 10, kMostStripBytes = 1536 << 10;

int64_t packed_block_bytes();  // at most half of L2, which also holds the next block
void* packing_buffer();        // this thread's: a block of b, then the strips of a

template <class T, class Set, class Arithmetic = Set>
class PackedGemm {
 public:
  using Pack = Packing<T, Set>;
  using Element = T;
  static constexpr int kLanes = Pack::kLanes, kTileCols = Pack::kTileCols;

  static int64_t block_cols(int64_t depth) {
    const int64_t panel_bytes = std::max(depth, kDepth / 4) * kTileCols * sizeof(T);
    return std::max<int64_t>(packed_block_bytes() / panel_bytes, 1) * kTileCols;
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
    // A transposed a goes less deep, so that more of its rows are packed at a time.
    const int64_t depth = std::min(a.col_stride == 1 ? kDepth : kDepth / 2, a.cols), end = first + c.cols;
    // Each k of a transposed a lies in other cache lines. Packing it pays if several panels then read it.
    const bool packs_a = a.col_stride >= kFarApart && c.cols > kTileCols;
    if (packs_a && (c.rows + kTileRows) * depth * int64_t{sizeof(T)} > kMostStripBytes) {
      const int64_t half = c.rows / 2, rest = c.rows - half;
      multiply(a.block(0, 0, half, a.cols), b, bias, c.block(0, 0, half, c.cols), first, packed);
      return multiply(a.block(half, 0, rest, a.cols), b, bias, c.block(half, 0, rest, c.cols), first, packed);
    }
    T* panels = static_cast<T*>(packing_buffer());
    T* strips = panels + kMostBlockBytes / sizeof(T);
    // The first block comes unannounced. With few rows that wait counts, and a small block shortens it.
    const int64_t step = packed && c.rows <= kFewRows ? kTileCols : block_cols(depth);
    const auto block_at = [&](int64_t k, int64_t col) -> ReadMatrix<T> {
      const int64_t height = std::min(depth, b.rows - k), width = std::min(step, end - col);
      if (!packed) return b.block(k, col, height, width);
      return {packed + col * b.rows + k * kTileCols, ceil_div(width, kTileCols), height * kTileCols,
              b.rows * kTileCols, 1};
    };
    // The next block arrives at the pace at which this one is used. Asking for much at once would stall.
    const int64_t passes = ceil_div(c.rows, kTileRows);  // over each panel
    const int64_t fetch_every = std::min(2 * kUnrolled * passes, kMostFetchBytes / kRowBytes);
    const int64_t burst = ceil_div(fetch_every * kRowBytes, 2 * kCacheLine * passes);
    // One strip reads packed panels once, in order. With a whole line in each load, the CPU's own prefetcher
    // is faster.
    const bool prefetches = !(packed && c.rows <= kTileRows && Set::kVectorBytes == kCacheLine);
    // Short rows of whole vectors are as good as a panel.
    const bool in_place = !packed && b.col_stride == 1 && b.row_stride < kFarApart && c.cols % kLanes == 0;

    for (int64_t k = 0; k < a.cols; k += depth) {
      const ReadMatrix<T> part = a.block(0, k, a.rows, std::min(depth, a.cols - k));
      if (packs_a) Pack::strips(part, strips);
      const Pieces left = packs_a ? Pieces{strips, part.cols, 1, kTileRows}
                                  : Pieces{part.data, a.row_stride, a.row_stride, a.col_stride};
      for (int64_t col = first; col < end; col += step) {
        const ReadMatrix<T> block = block_at(k, col);
        if (!packed && !in_place) Pack::panels(block, panels);
        const Pieces right = in_place ? Pieces{block.data, 1, b.row_stride, 1}
                             : packed ? Pieces{block.data, b.rows, kTileCols, 1}
                                      : Pieces{panels, part.cols, kTileCols, 1};
        const bool is_last = col + step >= end;
        const int64_t next_k = is_last ? k + depth : k, next_col = is_last ? first : col + step;
        Prefetcher prefetch(fetch_every, burst);
        if (prefetches && next_k < a.cols) prefetch.aim_at(block_at(next_k, next_col));
        // The first block adds its product to the bias, a matrix with row stride 0. Later ones add to c.
        const WriteMatrix<T> out = c.block(0, col - first, c.rows, std::min(step, end - col));
        const ReadMatrix<T> offsets{bias ? bias + col : kZeros, out.rows, out.cols, 0, 1};
        multiply_block(left, right, part.cols, k == 0 ? offsets : read_only(out), out, prefetch);
      }
    }
  }

 private:
  static constexpr T kZeros[kMostBlockBytes / (kDepth / 4) / sizeof(T)] = {};
  static constexpr int64_t kFarApart = 256;  // rows with such a stride evict each other from L1
  static constexpr int64_t kFewRows = 8 * kTileRows;
  static constexpr int64_t kRowBytes = kTileCols * sizeof(T);  // of a panel
  static constexpr int64_t kMostFetchBytes = 2048;             // that a tile reads of it between two fetches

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

  // The strips of a, or the panels of b. The one that begins at row or column i is at data + i * spacing.
  struct Pieces {
    const T* data;
    int64_t spacing, row_stride, col_stride;
  };

  static void multiply_block(const Pieces& a, const Pieces& b, int64_t depth, const ReadMatrix<T>& addend,
                             const WriteMatrix<T>& c, Prefetcher& prefetch) {
    for (int64_t row = 0; row < c.rows; row += kTileRows) {
      const int64_t height = std::min<int64_t>(kTileRows, c.rows - row);
      const ReadMatrix<T> strip{a.data + row * a.spacing, height, depth, a.row_stride, a.col_stride};
      for (int64_t col = 0; col < c.cols; col += kTileCols) {
        const int64_t width = std::min<int64_t>(kTileCols, c.cols - col);
        const ReadMatrix<T> panel{b.data + col * b.spacing, depth, width, b.row_stride, b.col_stride};
        Tile<T, Set, Arithmetic>::multiply(strip, panel, addend.block(row, col, height, width),
                                           c.block(row, col, height, width), prefetch);
      }
    }
  }
};

}  // namespace fg::cpu
