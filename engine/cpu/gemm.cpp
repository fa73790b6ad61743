#include "engine/cpu/gemm.h"

#include <unistd.h>

#include <numeric>

#include "engine/cpu/packed_gemm.h"
#include "engine/cpu/parallel.h"
#include "engine/kernels.h"
#include "engine/storage.h"

namespace fg::cpu {

template <class T>
void multiply_plain(ReadMatrix<T> a, ReadMatrix<T> b, const T* bias, WriteMatrix<T> c) {
  // <lab 4 plain>
  for (int64_t i = 0; i < c.rows; ++i) {
    for (int64_t j = 0; j < c.cols; ++j) {
      T total = bias ? bias[j] : 0;
      for (int64_t k = 0; k < a.cols; ++k) total += a(i, k) * b(k, j);
      c(i, j) = total;
    }
  }
  // </lab>
}
template void multiply_plain(ReadMatrix<float>, ReadMatrix<float>, const float*, WriteMatrix<float>);
template void multiply_plain(ReadMatrix<double>, ReadMatrix<double>, const double*, WriteMatrix<double>);

namespace {

// The part of c that one task makes.
struct Split {
  int64_t rows, cols;
};

// Every thread gets the same number of tasks. Of the grids that give this, it takes the one whose task is
// least work: its tiles, and the rows of a and columns of b that it reads. Rows cost more: the other ops
// share their work by rows, so a row that two threads use has to travel between their caches.
Split split_for(int64_t batch, int64_t m, int64_t n, int64_t k, int64_t tile_cols) {
  constexpr int64_t kLeastMultiplyAdds = 1 << 16, kCostOfRow = 192, kCostOfColumn = 24;
  const int64_t threads = std::clamp<int64_t>(batch * m * n * k / kLeastMultiplyAdds, 1, num_threads());
  const int64_t shares = threads / std::gcd(threads, batch);
  const auto cost = [](Split s) { return s.rows * s.cols + kCostOfRow * s.rows + kCostOfColumn * s.cols; };
  Split best{m, n};
  for (int64_t bands = 1; bands <= shares; ++bands) {
    const Split split{ceil_div(m, shares / bands), std::min(n, ceil_div(n, bands * tile_cols) * tile_cols)};
    if (cost(split) < cost(best)) best = split;
  }
  return best;
}

// b [B, K, N] as panels [B * panels, K, kTileCols].
template <class Gemm>
Tensor packed_whole(const Tensor& b) {
  using T = typename Gemm::Element;
  const int64_t k = b.size(1), n = b.size(2), panels = ceil_div(n, Gemm::kTileCols);
  Tensor packed({b.size(0) * panels, k, Gemm::kTileCols}, b.options());
  parallel_tasks(packed.size(0), [=, from = read_matrices<T>(b), to = write_matrices<T>(packed)](int64_t i) {
    const int64_t first = i % panels * Gemm::kTileCols, width = std::min<int64_t>(Gemm::kTileCols, n - first);
    Gemm::Pack::panels(from[i / panels].block(0, first, k, width), to[i].data);
  });
  return packed;
}

// One matrix is mostly a weight, and so are a few large ones, such as its parts for each head. A batch of
// small ones, or one that repeats a matrix or overlaps, is packed as it is used.
bool is_like_weight(const Tensor& b) {
  constexpr int64_t kLargeMatrix = 1 << 17;
  return b.size(0) == 1 || (b.size(1) * b.size(2) >= kLargeMatrix && b.numel() <= b.extent());
}

Tensor unchanged(const Tensor& x) { return x; }

// x [B, M, K] as bfloat16 pairs [B, M, K / 2]. A transposed x gives a transposed result.
Tensor paired(const Tensor& x) {
  const bool transposed = x.stride(1) == 1 && x.stride(2) != 1;
  const Tensor whole_lines = transposed || x.stride(2) == 1 ? x : kernels::clone(x);
  const int64_t rows = x.size(1), depth = x.size(2), pairs = ceil_div(depth, 2);
  Tensor result(transposed ? Shape{x.size(0), pairs, rows} : Shape{x.size(0), rows, pairs}, x.options());
  const auto from = read_matrices<float>(whole_lines);
  const auto to = write_matrices<float>(result);
  parallel_rows(result.size(0) * result.size(1), result.size(2), [&](int64_t index) {
    const int64_t line = index % to.first.rows;
    const ReadMatrix<float> in = from[index / to.first.rows];
    float* out = to[index / to.first.rows].row(line);
    if (transposed) {
      const bool odd_one = 2 * line + 1 == depth;
      const float *first = &in(0, 2 * line), *second = odd_one ? first : first + in.col_stride;
#pragma omp simd
      for (int64_t i = 0; i < rows; ++i) out[i] = bfloat16_pair(first[i], odd_one ? 0 : second[i]);
    } else {
      const float* row = in.row(line);
#pragma omp simd
      for (int64_t i = 0; i < depth / 2; ++i) out[i] = bfloat16_pair(row[2 * i], row[2 * i + 1]);
      if (depth % 2 == 1) out[pairs - 1] = bfloat16_pair(row[depth - 1], 0);
    }
  });
  return transposed ? kernels::transpose(result, 1, 2) : result;
}

// `convert` turns an operand, whose last axis is k, into what Gemm's tiles multiply.
template <class Gemm>
void threaded_gemm(const Tensor& a, const Tensor& b, const Tensor& bias, Tensor& c,
                   Tensor (*convert)(const Tensor&) = unchanged) {
  using T = typename Gemm::Element;
  const auto converted_b = [&] { return kernels::transpose(convert(kernels::transpose(b, 1, 2)), 1, 2); };
  const bool once = keeps_prepared(b) && is_like_weight(b);
  const Tensor left = convert(a),
               right = once ? prepared(b, typeid(Gemm), [&] { return packed_whole<Gemm>(converted_b()); })
                            : converted_b();

  const int64_t batch = c.size(0), m = c.size(1), n = c.size(2), k = left.size(2);
  const Split split = split_for(batch, m, n, k, Gemm::kTileCols);
  const int64_t bands = ceil_div(n, split.cols), tasks = ceil_div(m, split.rows) * bands;
  const auto as = read_matrices<T>(left), bs = read_matrices<T>(once ? b : right);
  const auto cs = write_matrices<T>(c);
  const T *offsets = bias.defined() ? bias.data<T>() : nullptr, *packed = once ? right.data<T>() : nullptr;
  const int64_t packed_size = right.numel() / batch;
  parallel_tasks(batch * tasks, [&](int64_t task) {
    const int64_t index = task / tasks, row = task % tasks / bands * split.rows,
                  col = task % bands * split.cols;
    const int64_t height = std::min(split.rows, m - row), width = std::min(split.cols, n - col);
    Gemm::multiply(as[index].block(row, 0, height, k), bs[index].block(0, 0, k, n), offsets,
                   cs[index].block(row, col, height, width), col,
                   once ? packed + index * packed_size : nullptr);
  });
}

}  // namespace

int64_t packed_block_bytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  static const int64_t bytes =
      std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE) / 2, 128 << 10, kMostBlockBytes);
  return bytes;
#else
  return kMostBlockBytes;
#endif
}

void* packing_buffer() {
  // A whole huge page, so that the block does not collide with itself in the cache.
  thread_local Tensor buffer({(kMostBlockBytes + kMostStripBytes) / 4}, {});
  thread_local void* const address = buffer.mutable_address();
  return address;
}

// float64 is for gradient checks, and has only the portable tile.
void multiply(const ReadMatrix<double>& a, const ReadMatrix<double>& b, const double* bias,
              const WriteMatrix<double>& c) {
  PackedGemm<double, Portable>::multiply(a, b, bias, c);
}

void multiply(const ReadMatrix<float>& a, const ReadMatrix<float>& b, const float* bias,
              const WriteMatrix<float>& c) {
  with_isa([&]<class Set>(Set) { PackedGemm<float, Set>::multiply(a, b, bias, c); });
}

void gemm_reference(const Tensor& a, const Tensor& b, const Tensor& bias, Tensor& c) {
  const Tensor left = kernels::as_operand(a), right = kernels::as_operand(b);
  with_element_type(c, [&]<class T>() {
    for (int64_t i = 0; i < c.size(0); ++i) {
      multiply_plain<T>(read_matrices<T>(left)[i], read_matrices<T>(right)[i],
                        bias.defined() ? bias.data<T>() : nullptr, write_matrices<T>(c)[i]);
    }
  });
}

void gemm_cpu(const Tensor& a, const Tensor& b, const Tensor& bias, Tensor& c) {
  if (c.dtype() == DType::float64) return threaded_gemm<PackedGemm<double, Portable>>(a, b, bias, c);
  if (precision() != Precision::bf16) {
    return with_isa([&]<class Set>(Set) { threaded_gemm<PackedGemm<float, Set>>(a, b, bias, c); });
  }
#ifdef __x86_64__
  if (has_bfloat16()) return threaded_gemm<PackedGemm<float, Avx512, NativePairs>>(a, b, bias, c, paired);
  if (current_isa() != Isa::portable) {
    return threaded_gemm<PackedGemm<float, Avx2, Pairs>>(a, b, bias, c, paired);
  }
#endif
  threaded_gemm<PackedGemm<float, Portable, Pairs>>(a, b, bias, c, paired);
}

}  // namespace fg::cpu
