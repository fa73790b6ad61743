// The innermost loop of the GEMM: one tile of c, summed in registers.
#pragma once

#include "engine/cpu/gemm_packing.h"

namespace fg::cpu {

// Asks for a matrix that will soon be needed, a few cache lines at a time, so that memory works while the
// arithmetic does.
class Lookahead {
 public:
  Lookahead() = default;

  template <class T>
  explicit Lookahead(ReadMatrix<T> m, int64_t lines_at_once = 1) : burst_(lines_at_once * kCacheLine) {
    if (m.col_stride != 1) m = m.transposed();
    if (m.col_stride != 1 || m.cols <= 0) return;
    line_ = row_ = reinterpret_cast<uintptr_t>(m.data);
    rows_ = m.rows;
    width_ = m.cols * sizeof(T);
    stride_ = m.row_stride * sizeof(T);
  }

  [[gnu::always_inline]] void fetch() {
    if (rows_ <= 0) return;
    for (const uintptr_t end = line_ + burst_; line_ < end; line_ += kCacheLine) {
      __builtin_prefetch(reinterpret_cast<void*>(line_), /*for writing*/ 0, /*into L2*/ 2);
    }
    if (line_ < row_ + width_) return;
    line_ = row_ += stride_;
    --rows_;
  }

 private:
  uintptr_t row_ = 0, line_ = 0;
  int64_t rows_ = 0, width_ = 0, stride_ = 0, burst_ = 0;
};

inline constexpr int64_t kFetchEvery = 16;  // steps of k
struct Ahead {
  Lookahead a, b;
};

// The arithmetic of a tile: sum += a b, for one element of a and one vector of b.
struct Floats {
  template <class Vector, class T>
  [[gnu::always_inline]] static void multiply_add(Vector& sum, const T& a, const Vector& b) {
    sum += a * b;
  }
};

// Each element is a bfloat16_pair of two neighbours in k. This is what AVX-512's vdpbf16ps computes.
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
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(of_a), "v"(b));
  }
};
#endif

// c = addend + a panel, where c is at most kTileRows by kTileCols. The addend's data may be null.
template <class T, class Set, class Arithmetic>
class Tile {
 public:
  // At the edges of c, shrinks the tile to the rows and vectors that are left.
  template <int Rows = kTileRows, int Vectors = Set::kTileVectors>
  [[gnu::always_inline]] static void multiply(const ReadMatrix<T>& a, const T* panel,
                                              const ReadMatrix<T>& addend, const WriteMatrix<T>& c,
                                              Ahead& ahead) {
    if constexpr (Rows > 1 && Vectors == Set::kTileVectors) {
      if (c.rows < Rows) return multiply<Rows - 1, Vectors>(a, panel, addend, c, ahead);
    }
    if constexpr (Vectors > 1) {
      if (c.cols <= int64_t{Vectors - 1} * kLanes) {
        return multiply<Rows, Vectors - 1>(a, panel, addend, c, ahead);
      }
    }
    Set::run([&] { in_registers<Rows, Vectors>(a, panel, addend, c, ahead); });
  }

 private:
  using Vector = typename VectorOf<T, Set>::Type;
  static constexpr int kLanes = Packing<T, Set>::kLanes, kTileCols = Packing<T, Set>::kTileCols;

  // Each k loads Vectors + Rows values and does Vectors * Rows multiply-adds with them.
  template <int Rows, int Vectors>
  [[gnu::always_inline]] static void in_registers(ReadMatrix<T> a, const T* panel, ReadMatrix<T> addend,
                                                  WriteMatrix<T> c, Ahead& ahead) {
    Vector sums[Rows][Vectors] = {};
    for (int i = 0; i < Rows; ++i) {
      for (int j = 0; j < Vectors * kLanes; j += kCacheLine / sizeof(T)) __builtin_prefetch(c.row(i) + j, 1);
    }
    const T* column = a.data;
    for (int64_t left = a.cols; left > 0; left -= kFetchEvery) {
      ahead.a.fetch();
      ahead.b.fetch();
#pragma GCC unroll 4
      for (int64_t k = std::min(left, kFetchEvery); k > 0; --k, panel += kTileCols, column += a.col_stride) {
        Vector b[Vectors];
        for (int j = 0; j < Vectors; ++j) load(b[j], panel + j * kLanes);
        for (int i = 0; i < Rows; ++i) {
          for (int j = 0; j < Vectors; ++j)
            Arithmetic::multiply_add(sums[i][j], column[i * a.row_stride], b[j]);
        }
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
};

}  // namespace fg::cpu
