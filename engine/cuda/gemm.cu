// Our own matrix product: a block for each 64 x 64 tile of c.
#include "engine/cuda/tile.cuh"
#include "engine/kernels.h"

namespace fg::FG_GPU {
namespace {

template <class T>
using GemmTile = Tile<T, 4>;

template <class T>
__global__ void __launch_bounds__(kBlock)
    gemm_kernel(ReadMatrices<T> as, ReadMatrices<T> bs, const T* __restrict__ bias, WriteMatrices<T> cs) {
  __shared__ __align__(16) T room[GemmTile<T>::kRoom];
  GemmTile<T> tile;
  // <lab 6 kernel>
  const int64_t across = ceil_div(cs.first.cols, tile.kSide),
                tiles = ceil_div(cs.first.rows, tile.kSide) * across;
  const int64_t index = blockIdx.x / tiles;
  const int64_t top = blockIdx.x % tiles / across * tile.kSide, left = blockIdx.x % across * tile.kSide;
  const auto a = tile.band(as[index], top), b = tile.band(bs[index].transposed(), left);

  tile.add_product(a, b, room);
  tile.each(a.rows, b.rows, [&](int i, int j) {
    const int64_t col = left + tile.col(j);
    cs[index](top + tile.row(i), col) = tile.value[i][j] + (bias != nullptr ? bias[col] : T(0));
  });
  // </lab>
}

}  // namespace

void gemm_gpu(const Tensor& a, const Tensor& b, const Tensor& bias, Tensor& c) {
  if (gpu_gemm() == GpuGemm::cublas) return cublas_gemm(a, b, bias, c);
  if (c.numel() == 0 || gemm_on_tensor_cores(a, b, bias, c)) return;
  const Tensor left = kernels::as_operand(a), right = kernels::as_operand(b);
  with_element_type(c, [&]<class T>() {
    const int64_t side = GemmTile<T>::kSide;
    const int64_t blocks = c.size(0) * ceil_div(c.size(1), side) * ceil_div(c.size(2), side);
    gemm_kernel<T><<<grid_of(blocks), kBlock, 0, current_stream()>>>(Matrices(read_strided<T>(left), left),
                                                                     Matrices(read_strided<T>(right), right),
                                                                     read<T>(bias), Matrices(write<T>(c), c));
    check_launch("gemm_kernel");
  });
}

}  // namespace fg::FG_GPU
