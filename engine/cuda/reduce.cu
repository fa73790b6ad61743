#include "engine/cuda/common.cuh"

namespace fg::FG_GPU {
namespace {

// A block for each row, since one row may be a whole tensor.
// Warps reduce by shuffles, then meet in shared memory.
template <class T>
__global__ void sum_rows_kernel(int64_t n, Span<const T> x, Span<T> out) {
  const Span<T> warp_totals = SharedMemory().take<T>(kWarpsPerBlock);
  // <lab 5 block_sum>
  T total = strided_sum<T>(threadIdx.x, n, kBlock, [&](int64_t i) { return x[blockIdx.x * n + i]; });
  total = warp_reduce(total, [](T a, T b) { return a + b; });
  if (lane() == 0) warp_totals[warp()] = total;
  __syncthreads();
  if (warp() != 0) return;
  total = row_sum<T>(kWarpsPerBlock, [&](int64_t i) -> T { return warp_totals[i]; });
  if (lane() == 0) out[blockIdx.x] = total;
  // </lab>
}

template <class T>
__global__ void sum_columns_kernel(int64_t n, int64_t inner, Span<const T> x, Span<T> out) {
  const int64_t bands = ceil_div(inner, kWarp), outer = blockIdx.x / bands,
                col = blockIdx.x % bands * kWarp + lane();
  const T total = column_sum(n, col < inner, SharedMemory().take<T>(kBlock),
                             [&](int64_t i) { return x[(outer * n + i) * inner + col]; });
  if (warp() == 0 && col < inner) out[outer * inner + col] = total;
}

}  // namespace

void sum_gpu(const Tensor& x, Tensor& out) {
  const int64_t outer = x.size(0), n = x.size(1), inner = x.size(2);
  with_element_type(x, [&]<class T>() {
    if (inner == 1) {
      launch_blocks<sum_rows_kernel<T>>(outer, kWarpsPerBlock * sizeof(T), n, read<T>(x), write<T>(out));
    } else {
      launch_blocks<sum_columns_kernel<T>>(outer * ceil_div(inner, kWarp), kBlock * sizeof(T), n, inner,
                                           read<T>(x), write<T>(out));
    }
  });
}

}  // namespace fg::FG_GPU
