// What our kernels share: tensors as pointers, two ways to lay threads over work, and reductions.
#pragma once

#include <algorithm>
#include <cmath>

#include "engine/cuda/platform.cuh"
#include "engine/dispatch.h"
#include "engine/strided.h"

namespace fg::FG_GPU {

inline constexpr int kWarp = 32, kBlock = 256, kWarpsPerBlock = kBlock / kWarp;
inline constexpr unsigned kAllLanes = 0xFFFFFFFF;

// Throws if an op of this thread, since the last call, met an index outside its table. It waits for them.
void report_bad_index();
void suspect_bad_index();  // after a graph, whose ops the host does not see

// The kernel gemm through cuBLAS, in cublas.cu.
void cublas_gemm(const Tensor& a, const Tensor& b, const Tensor& bias, Tensor& c);

// The same by our own kernel in gemm_tensor_cores.cu. It returns false in float32, and on a GPU before sm_80.
bool gemm_on_tensor_cores(const Tensor& a, const Tensor& b, const Tensor& bias, Tensor& c);

// Backend::start_sum and finish_sums, in collective.cu.
void start_sum_gpu(Tensor& x);
void finish_sums_gpu();

inline void require_type(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return;
  throw ShapeError("a kernel was given a ", x.dtype(), " tensor as ", dtype,
                   ". Convert it with to(), or launch the kernel for its type.");
}

inline void require_contiguous(const Tensor& x) {
  if (!x.defined() || x.is_contiguous()) return;
  throw ShapeError("a kernel was given a strided view ", x.shape(), " with the strides ", x.strides(),
                   " as if its elements lay side by side. Take x.contiguous() first.");
}

// For a kernel that follows x's strides itself. An undefined tensor gives null.
template <class T>
const T* read_strided(const Tensor& x) {
  if (!x.defined()) return nullptr;
  require_type(x, detail::dtype_of<T>());
  return static_cast<const T*>(x.address());
}
template <class T>
T* write_strided(Tensor& x) {
  require_type(x, detail::dtype_of<T>());
  return static_cast<T*>(x.mutable_address());
}

// For a kernel that takes element i to be at index i.
template <class T>
const T* read(const Tensor& x) {
  require_contiguous(x);
  return read_strided<T>(x);
}
template <class T>
T* write(Tensor& x) {
  require_contiguous(x);
  return write_strided<T>(x);
}

template <class T>
using ReadMatrix = Matrix<const T*>;
template <class T>
using WriteMatrix = Matrix<T*>;
template <class T>
using ReadMatrices = Matrices<const T*>;
template <class T>
using WriteMatrices = Matrices<T*>;

// A count of blocks as CUDA takes it. It must not be 0.
inline unsigned grid_of(int64_t blocks) {
  if (blocks > INT32_MAX) throw KernelError("a launch of ", blocks, " blocks is past CUDA's limit");
  return static_cast<unsigned>(blocks);
}

// ---- A thread for every few elements. Neighbouring threads take neighbouring elements, so loads coalesce.

inline unsigned grid_for_elements(int64_t count) {
  return grid_of(std::clamp<int64_t>(ceil_div(count, int64_t{4} * kBlock), 1, 1 << 16));
}

__device__ inline int64_t first_element() { return int64_t{blockIdx.x} * kBlock + threadIdx.x; }
__device__ inline int64_t element_stride() { return int64_t{gridDim.x} * kBlock; }

// ---- A warp for every row. Its lanes stride along the row and meet through shuffles.

inline unsigned grid_for_rows(int64_t rows) {
  return grid_of(std::max<int64_t>(ceil_div(rows, kWarpsPerBlock), 1));
}

__device__ inline int lane() { return static_cast<int>(threadIdx.x) % kWarp; }
__device__ inline int warp() { return static_cast<int>(threadIdx.x) / kWarp; }
__device__ inline int64_t warp_row() { return int64_t{blockIdx.x} * kWarpsPerBlock + warp(); }

// Five exchanges, with the lanes 16, 8, 4, 2 and 1 away, leave the result in every lane.
// With fewer `lanes`, each group of that many gets its own.
template <class T, class Combine>
__device__ T warp_reduce(T value, Combine combine, int lanes = kWarp) {
  // <lab 5 warp_reduce>
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
  // </lab>
}

template <class T>
__device__ T warp_sum(T value, int lanes = kWarp) {
  const auto add = [](T a, T b) { return a + b; };
  return warp_reduce(value, add, lanes);
}

template <class T>
__device__ T warp_max(T value, int lanes = kWarp) {
  const auto larger = [](T a, T b) { return std::fmax(a, b); };
  return warp_reduce(value, larger, lanes);
}

// sum_i term(i) and max_i term(i) over a row of n. The whole warp calls them.
template <class T, class Term>
__device__ T row_sum(int64_t n, Term term) {
  T total = 0;
  for (int64_t i = lane(); i < n; i += kWarp) total += term(i);
  return warp_sum(total);
}

template <class T, class Term>
__device__ T row_max(int64_t n, Term term) {
  T largest = -INFINITY;
  for (int64_t i = lane(); i < n; i += kWarp) largest = std::fmax(largest, T(term(i)));
  return warp_max(largest);
}

// One thread's sum of term(first), term(first + stride), ... below `end`. Rounding error grows with the
// length of a sum, so short sums in T are gathered in float64.
template <class T, class Term>
__device__ T strided_sum(int64_t first, int64_t end, int64_t stride, Term term) {
  constexpr int kTogether = 8;  // with no test between them, their loads are all in flight at once
  std::conditional_t<std::is_integral_v<T>, T, double> total = 0;
  int64_t i = first;
  for (; i + (kTogether - 1) * stride < end; i += kTogether * stride) {
    T part = 0;
#pragma unroll
    for (int j = 0; j < kTogether; ++j) part += term(i + j * stride);
    total += part;
  }
  for (; i < end; i += stride) total += term(i);
  return static_cast<T>(total);
}

// ---- A block for every 32 columns. Lanes lie along the columns, and warps share out the rows.

// sum_row term(row) for this lane's column, in every warp. The whole block calls it, and `partial` is kBlock
// elements of shared memory. The order of the additions is fixed, which atomics would not give.
template <class T, class Term>
__device__ T column_sum(int64_t rows, bool column_exists, T* partial, Term term) {
  // <lab 5 column_sum>
  T total = column_exists ? strided_sum<T>(warp(), rows, kWarpsPerBlock, term) : 0;
  partial[threadIdx.x] = total;
  __syncthreads();
  total = 0;
  for (int other = 0; other < kWarpsPerBlock; ++other) total += partial[other * kWarp + lane()];
  __syncthreads();  // `partial` may now be used again
  return total;
  // </lab>
}

}  // namespace fg::FG_GPU
