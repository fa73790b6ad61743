#include "engine/cuda/columns.cuh"

namespace fg::FG_GPU {
namespace {

// A block for each row, since one row may be a whole tensor.
// Warps reduce by shuffles, then meet in shared memory.
template <class T>
__global__ void sum_rows_kernel(int64_t n, const T* __restrict__ x, T* __restrict__ out) {
  __shared__ T warp_totals[kWarpsPerBlock];
  // <lab 5 block_sum>
  T total = strided_sum<T>(threadIdx.x, n, kBlock, [&](int64_t i) { return x[blockIdx.x * n + i]; });
  total = warp_reduce(total, [](T a, T b) { return a + b; });
  if (lane() == 0) warp_totals[warp()] = total;
  __syncthreads();
  if (warp() != 0) return;
  total = row_sum<T>(kWarpsPerBlock, [&](int64_t i) { return warp_totals[i]; });
  if (lane() == 0) out[blockIdx.x] = total;
  // </lab>
}

template <class T>
__global__ void sum_columns_kernel(ColumnSums<T> sums, const T* __restrict__ x, T* __restrict__ out) {
  x += sums.matrix() * sums.rows * sums.cols;
  sums.add_up(out + sums.matrix() * sums.cols,
              [&](int64_t row, int64_t col) { return x[row * sums.cols + col]; });
}

}  // namespace

// They are cleared on a stream of their own, since ours may be recording a graph.
unsigned* arrival_counters() {
  static unsigned* const counters = [] {
    unsigned* zeros = nullptr;
    cudaStream_t aside = nullptr;
    check(cudaMalloc(&zeros, kColumnBlocks * sizeof(unsigned)), "cudaMalloc");
    check(cudaStreamCreateWithFlags(&aside, cudaStreamNonBlocking), "cudaStreamCreate");
    check(cudaMemsetAsync(zeros, 0, kColumnBlocks * sizeof(unsigned), aside), "cudaMemsetAsync");
    check(cudaStreamSynchronize(aside), "cudaStreamSynchronize");
    check(cudaStreamDestroy(aside), "cudaStreamDestroy");
    return zeros;
  }();
  return counters;
}

void sum_gpu(const Tensor& x, Tensor& out) {
  const int64_t outer = x.size(0), n = x.size(1), inner = x.size(2);
  if (out.numel() == 0) return;
  with_any_type(x, [&]<class T>() {
    if (inner == 1) {
      sum_rows_kernel<T><<<grid_of(outer), kBlock, 0, current_stream()>>>(n, read<T>(x), write<T>(out));
      check_launch("sum_rows_kernel");
    } else {
      const ColumnLaunch<T> launch(outer, n, inner);
      sum_columns_kernel<T>
          <<<launch.blocks, kBlock, 0, current_stream()>>>(launch.sums, read<T>(x), write<T>(out));
      check_launch("sum_columns_kernel");
    }
  });
}

}  // namespace fg::FG_GPU
