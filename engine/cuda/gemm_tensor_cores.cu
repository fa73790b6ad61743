// Our own matrix product in bfloat16 and TF32. It is gemm.cu's plan with a warp in place of a thread: a block
// makes a 128 x 128 tile of c, and each of its 8 warps sums 64 x 32 of that on a tensor core. The operands
// are rounded on their way into shared memory.
#include "engine/cuda/tensor_cores.cuh"
#include "engine/kernels.h"

namespace fg::FG_GPU {
namespace {

constexpr int kTileSide = 128;
[[maybe_unused]] constexpr int kTileDepth = 32, kWarpRows = 64, kWarpCols = 32;  // not before sm_80

// Rows x Cols of an operand. One whose columns are contiguous is kept transposed, so that loads follow
// memory.
template <class Format, int Rows, int Cols, bool Transposed>
struct Staged {
  static constexpr int kRows = Transposed ? Cols : Rows, kCols = Transposed ? Rows : Cols;

  __device__ static auto load(const ReadMatrix<float>& m) {
    return Share<kRows, kCols, kBlock>(Transposed ? m.transposed() : m);
  }

  Panel<Format, kRows, kCols> panel;
};

template <class Format, bool TransposedA, bool TransposedB>
__global__ void __launch_bounds__(kBlock)
    gemm_tensor_core_kernel(ReadMatrices<float> as, ReadMatrices<float> bs, const float* __restrict__ bias,
                            WriteMatrices<float> cs) {
#ifdef FG_TENSOR_CORES
  __shared__ Staged<Format, kTileSide, kTileDepth, TransposedA> a_part;
  __shared__ Staged<Format, kTileDepth, kTileSide, TransposedB> b_part;
  __shared__ Panel<Fp32, kFragment, kFragment> patches[kWarpsPerBlock];

  const int64_t across = ceil_div(cs.first.cols, kTileSide),
                tiles = ceil_div(cs.first.rows, kTileSide) * across;
  const int64_t index = blockIdx.x / tiles;
  const int64_t top = blockIdx.x % tiles / across * kTileSide, left = blockIdx.x % across * kTileSide;
  const int warp_top = warp() % 2 * kWarpRows, warp_left = warp() / 2 * kWarpCols;
  const auto a = from(as[index], top, 0), b = from(bs[index], 0, left);
  const auto c = from(cs[index], top + warp_top, left + warp_left);

  WarpTile<Format, kWarpRows, kWarpCols> tile;
  auto next_a = a_part.load(a);
  auto next_b = b_part.load(b);
  for (int64_t k = 0; k < a.cols; k += kTileDepth) {
    next_a.store(a_part.panel);
    next_b.store(b_part.panel);
    __syncthreads();
    next_a = a_part.load(from(a, 0, k + kTileDepth));  // these arrive while the tensor cores work
    next_b = b_part.load(from(b, k + kTileDepth, 0));
    if (c.rows > 0 && c.cols > 0) {
      tile.template add_product<kTileDepth>(view<TransposedA>(a_part.panel).from(warp_top, 0),
                                            view<TransposedB>(b_part.panel).from(0, warp_left));
    }
    __syncthreads();
  }
  tile.write(c, patches[warp()], [&](float sum, int col) {
    return bias != nullptr && col < c.cols ? sum + bias[left + warp_left + col] : sum;
  });
#endif
}

template <class Format>
auto* kernel_for(const Tensor& a, const Tensor& b) {
  const bool transposed_a = a.stride(2) != 1, transposed_b = b.stride(2) != 1;
  if (transposed_a) {
    return transposed_b ? gemm_tensor_core_kernel<Format, true, true>
                        : gemm_tensor_core_kernel<Format, true, false>;
  }
  return transposed_b ? gemm_tensor_core_kernel<Format, false, true>
                      : gemm_tensor_core_kernel<Format, false, false>;
}

}  // namespace

bool gemm_on_tensor_cores(const Tensor& a, const Tensor& b, const Tensor& bias, Tensor& c) {
  if (precision_of(c) == Precision::fp32) return false;
  auto* kernel = precision_of(c) == Precision::bf16 ? kernel_for<Bf16>(a, b) : kernel_for<Tf32>(a, b);
  if (!has_tensor_cores(kernel)) return false;
  const int64_t blocks = c.size(0) * ceil_div(c.size(1), kTileSide) * ceil_div(c.size(2), kTileSide);
  kernel<<<grid_of(blocks), kBlock, 0, current_stream()>>>(Matrices(read_strided<float>(a), a),
                                                           Matrices(read_strided<float>(b), b),
                                                           read<float>(bias), Matrices(write<float>(c), c));
  check_launch("gemm_tensor_core_kernel");
  return true;
}

}  // namespace fg::FG_GPU
