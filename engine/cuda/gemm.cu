// Our own matrix product. A block makes a 64 x 64 tile of c, and each of its threads 4 x 4 of that in
// registers. So an element loaded from global memory is used 64 times, and one loaded from shared memory 4
// times.
#include "engine/cuda/common.cuh"
#include "engine/cuda/cublas.cuh"

namespace fg {
namespace {

using namespace FG_GPU;

constexpr int kGemmTile = 64, kGemmDepth = 16;
constexpr int kGemmPitch = kGemmTile + 4;  // keeps rows aligned, and spreads a column over the banks

// Read from shared memory in one instruction.
template <class T>
struct alignas(16) Four {
  T value[4];
};

// tile[k][j] = m(first_k + k, first_col + j), or 0 outside m.
// Neighbouring threads follow whichever axis of m is contiguous, so that their loads coalesce.
template <class T>
__device__ void load_tile(const Matrix<Span<const T>>& m, int64_t first_k, int64_t first_col, Span<T> tile) {
  for (int i = static_cast<int>(threadIdx.x); i < kGemmDepth * kGemmTile; i += kBlock) {
    const int k = m.col_stride == 1 ? i / kGemmTile : i % kGemmDepth;
    const int j = m.col_stride == 1 ? i % kGemmTile : i / kGemmDepth;
    tile[k * kGemmPitch + j] =
        first_k + k < m.rows && first_col + j < m.cols ? m(first_k + k, first_col + j) : T(0);
  }
}

template <class T>
__global__ void __launch_bounds__(kBlock)
    gemm_kernel(ReadMatrices<T> as, ReadMatrices<T> bs, Span<const T> bias, WriteMatrices<T> cs) {
  const int64_t across = ceil_div(cs.first.cols, kGemmTile),
                tiles = ceil_div(cs.first.rows, kGemmTile) * across;
  const int64_t index = blockIdx.x / tiles;
  const int64_t first_row = blockIdx.x % tiles / across * kGemmTile,
                first_col = blockIdx.x % across * kGemmTile;
  const auto a = as[index], b = bs[index];
  const auto c = cs[index];
  const int y = static_cast<int>(threadIdx.x) / (kGemmTile / 4) * 4,
            x = static_cast<int>(threadIdx.x) % (kGemmTile / 4) * 4;
  const bool has_output = first_row + y < c.rows && first_col + x < c.cols;

  SharedMemory shared;
  const Span<T> a_tile = shared.take<T>(kGemmDepth * kGemmPitch),
                b_tile = shared.take<T>(kGemmDepth * kGemmPitch);
  T sums[4][4] = {};
  for (int64_t first_k = 0; first_k < a.cols; first_k += kGemmDepth) {
    load_tile(a.transposed(), first_k, first_row, a_tile);
    load_tile(b, first_k, first_col, b_tile);
    __syncthreads();
    for (int k = 0; has_output && k < kGemmDepth; ++k) {
      const Four<T> from_a = (a_tile + (k * kGemmPitch + y)).template as<const Four<T>>()[0];
      const Four<T> from_b = (b_tile + (k * kGemmPitch + x)).template as<const Four<T>>()[0];
      for (int i = 0; i < 4; ++i) {
        for (int j = 0; j < 4; ++j) sums[i][j] += from_a.value[i] * from_b.value[j];
      }
    }
    __syncthreads();  // no thread may load the next tiles while another still reads these
  }

  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < 4; ++j) {
      const int64_t row = first_row + y + i, col = first_col + x + j;
      if (row < c.rows && col < c.cols) c(row, col) = sums[i][j] + (bias ? bias[col] : T(0));
    }
  }
}

}  // namespace

template <>
void Gpu::gemm(In a, In b, In bias, Out c) const {
  if (gpu_gemm() == GpuGemm::cublas) return cublas_gemm(a, b, bias, c);
  const int64_t blocks = c.size(0) * ceil_div(c.size(1), kGemmTile) * ceil_div(c.size(2), kGemmTile);
  with_element_type(c, [&]<class T>() {
    launch_blocks<gemm_kernel<T>>(blocks, sizeof(T) * 2 * kGemmDepth * kGemmPitch, Matrices(read<T>(a), a),
                                  Matrices(read<T>(b), b), read<T>(bias), Matrices(write<T>(c), c));
  });
}

}  // namespace fg
