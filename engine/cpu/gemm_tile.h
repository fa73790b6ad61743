// The innermost loop of the GEMM: one tile of c, summed in registers.
#pragma once

#include <bit>

#include "engine/cpu/gemm_packing.h"
#include "engine/host_device.h"

namespace fg::cpu {

inline constexpr int64_t kUnrolled = 4;  // a tile takes so many k at a time

// Asks for a matrix that will soon be needed, a few cache lines at a time, so that memory works while the
// arithmetic does. It goes through both halves at once, since a core gets more from two places than from one.
class Prefetcher {
 public:
  // A tile fetches after each `every` k, a multiple of kUnrolled. Each fetch asks for `lines` of each half.
  explicit Prefetcher(int64_t every = kUnrolled, int64_t lines = 0)
      : every_(every), burst_(lines * kCacheLine) {}

  int64_t every() const { return every_; }

  template <class T>
  void aim_at(ReadMatrix<T> m) {
    if (m.col_stride != 1) m = m.transposed();
    if (m.col_stride != 1 || m.cols <= 0) return;
    line_ = row_ = reinterpret_cast<uintptr_t>(m.data);
    rows_ = ceil_div(m.rows, 2);
    width_ = (m.rows == 1 ? m.cols / 2 : m.cols) * sizeof(T);
    stride_ = m.row_stride * sizeof(T);
    half_ = m.rows == 1 ? width_ : m.rows / 2 * stride_;
  }

  [[gnu::always_inline]] void fetch() {
    if (rows_ <= 0) return;
    uintptr_t line = line_;
    for (line_ += burst_; line < line_; line += kCacheLine) {
      __builtin_prefetch(reinterpret_cast<void*>(line), /*for writing*/ 0, /*into L2*/ 2);
      __builtin_prefetch(reinterpret_cast<void*>(line + half_), 0, 2);
    }
    if (line_ < row_ + width_) return;
    row_ += stride_;
    line_ = row_;
    --rows_;
  }

 private:
  int64_t every_, burst_;
  uintptr_t row_ = 0, line_ = 0;
  int64_t rows_ = 0, width_ = 0, stride_ = 0, half_ = 0;
};

// The arithmetic of a tile is sum += a b, for one element of a and one vector of b. For floats, the
// instruction set has it. Here each element is a bfloat16_pair of two neighbours in k, as for AVX-512's
// vdpbf16ps.
struct Pairs {
  template <class Vector>
  [[gnu::always_inline]] static void multiply_add(Vector& sum, const float& a, const Vector& b) {
    typedef uint32_t Words __attribute__((vector_size(sizeof(Vector))));  // NOLINT: as in VectorOf
    const Words of_a = Words{} + std::bit_cast<uint32_t>(a), of_b = reinterpret_cast<Words>(b);
    sum += reinterpret_cast<Vector>(of_a & 0xFFFF0000) * reinterpret_cast<Vector>(of_b & 0xFFFF0000);
    sum += reinterpret_cast<Vector>(of_a << 16) * reinterpret_cast<Vector>(of_b << 16);
  }
};

#ifdef __x86_64__
struct NativePairs {
  using Vector = VectorOf<float, Avx512>::Type;
  [[gnu::target("avx512f")]] static void multiply_add(Vector& sum, const float& a, const Vector& b) {
    const auto of_a = VectorOf<uint32_t, Avx512>::Type{} + std::bit_cast<uint32_t>(a);
    Vector in_register = sum;  // GCC would keep an array's element in memory
    asm("vdpbf16ps %2, %1, %0" : "+v"(in_register) : "v"(of_a), "v"(Vector(b)));
    sum = in_register;
  }
};
#endif

// c = addend + a b, where c is at most kTileRows by kTileCols, and b's rows can be read in whole vectors.
// The matrices go by reference: copying a struct that was just built would stall a small tile's start.
template <class T, class Set, class Arithmetic = Set>
class Tile {
 public:
  // At the edges of c, shrinks the tile to the rows and vectors that are left.
  template <int Rows = kTileRows, int Vectors = Set::kTileVectors>
  [[gnu::always_inline]] static void multiply(const ReadMatrix<T>& a, const ReadMatrix<T>& b,
                                              const ReadMatrix<T>& addend, const WriteMatrix<T>& c,
                                              Prefetcher& prefetch) {
    if constexpr (Rows > 1 && Vectors == Set::kTileVectors) {
      if (c.rows < Rows) return multiply<Rows - 1, Vectors>(a, b, addend, c, prefetch);
    }
    if constexpr (Vectors > 1) {
      if (c.cols <= int64_t{Vectors - 1} * kLanes) {
        return multiply<Rows, Vectors - 1>(a, b, addend, c, prefetch);
      }
    }
    Set::run([&] { in_registers<Rows, Vectors>(a, b, addend, c, prefetch); });
  }

 private:
  using Vector = typename VectorOf<T, Set>::Type;
  static constexpr int kLanes = Packing<T, Set>::kLanes;

  template <int Vectors>
  [[gnu::always_inline]] static void prefetch_row(T* row) {
    for (int j = 0; j < Vectors * kLanes; j += kCacheLine / sizeof(T)) __builtin_prefetch(row + j, 1);
  }

  // Each k loads Vectors + Rows values and does Vectors * Rows multiply-adds with them.
  template <int Rows, int Vectors>
  [[gnu::always_inline]] static void in_registers(const ReadMatrix<T>& a, const ReadMatrix<T>& b,
                                                  const ReadMatrix<T>& addend, const WriteMatrix<T>& c,
                                                  Prefetcher& prefetch) {
    Vector sums[Rows][Vectors] = {};
    const T *column = a.data, *row = b.data;
    const int64_t down_a = a.row_stride, along_a = a.col_stride, down_b = b.row_stride;
    const auto step = [&]() __attribute__((always_inline)) {
      // <lab 4 step>
      Vector of_b[Vectors];
#pragma GCC unroll 4
      for (int j = 0; j < Vectors; ++j) load(of_b[j], row + j * kLanes);
#pragma GCC unroll 6
      for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 4
        for (int j = 0; j < Vectors; ++j) Arithmetic::multiply_add(sums[i][j], column[i * down_a], of_b[j]);
      }
      row += down_b;
      column += along_a;
      // </lab>
      asm("" : "+r"(row), "+r"(column));  // or GCC works out every step's addresses ahead, and spills them
    };
    Prefetcher local = prefetch;  // in registers
    int64_t left = a.cols;
    for (int64_t turn = 0; left >= local.every(); left -= local.every(), ++turn) {
      local.fetch();
      if (turn < Rows) prefetch_row<Vectors>(c.row(turn));  // asking for all rows at once would stall
      for (int64_t k = 0; k < local.every(); k += kUnrolled) {
#pragma GCC unroll 4
        for (int i = 0; i < kUnrolled; ++i) step();
      }
    }
    for (; left > 0; --left) step();
    prefetch = local;

    const int64_t last_lanes = c.cols - int64_t{Vectors - 1} * kLanes, down_addend = addend.row_stride,
                  down_c = c.row_stride;
    const T* from = addend.data;
    T* to = c.data;
#pragma GCC unroll 6
    for (int i = 0; i < Rows; ++i, from += down_addend, to += down_c) {
#pragma GCC unroll 4
      for (int j = 0; j < Vectors; ++j) {
        const bool whole = j + 1 < Vectors || last_lanes == kLanes;
        Vector sum;
        whole ? load(sum, from + j * kLanes) : Set::load_first(sum, from + j * kLanes, last_lanes);
        sum += sums[i][j];
        whole ? store(to + j * kLanes, sum) : Set::store_first(to + j * kLanes, sum, last_lanes);
      }
    }
  }
};

}  // namespace fg::cpu
