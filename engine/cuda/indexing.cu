#include "engine/cuda/common.cuh"
#include "engine/kernels.h"

namespace fg::FG_GPU {
namespace {

// A kernel cannot throw. It leaves {a bad index, the table's rows} here, where the rows are -1 until then.
Tensor no_fault() { return from_values({2}, {0, -1}, {DType::float64, Device::FG_GPU}); }
thread_local Tensor index_fault;

// One warp. Each lane finds its first bad index, and the earliest of those is kept.
template <class T>
__global__ void check_indices_kernel(int64_t count, int64_t rows, const T* __restrict__ indices,
                                     double* __restrict__ fault) {
  int64_t first = lane();
  while (first < count && row_at(indices[first], rows) >= 0) first += kWarp;
  const auto earlier = [](int64_t a, int64_t b) { return a < b ? a : b; };
  first = warp_reduce(first, earlier);
  if (lane() != 0 || first >= count || fault[1] >= 0) return;
  fault[0] = T(indices[first]);
  fault[1] = static_cast<double>(rows);
}

template <class T>
__global__ void gather_kernel(int64_t count, int64_t rows, int64_t width, const T* __restrict__ table,
                              const T* __restrict__ indices, T* __restrict__ out) {
  for (int64_t i = first_element(); i < count; i += element_stride()) {
    const int64_t row = row_at(indices[i / width], rows);
    out[i] = row < 0 ? T(0) : table[row * width + i % width];
  }
}

// A warp for each row of the table looks through all indices. Atomics would add in another order on each run.
template <class T>
__global__ void scatter_add_kernel(int64_t count, int64_t rows, int64_t width, const T* __restrict__ values,
                                   const T* __restrict__ indices, T* __restrict__ table) {
  const int64_t row = warp_row();
  for (int64_t i = 0; row < rows && i < count; ++i) {
    if (row_at(indices[i], rows) != row) continue;
    for (int64_t j = lane(); j < width; j += kWarp) table[row * width + j] += values[i * width + j];
  }
}

// A warp for each row. Pass p finds the best element that ranks after the winner of pass p - 1.
template <class T>
__global__ void top_k_kernel(int64_t rows, int64_t n, int64_t k, const T* __restrict__ x,
                             T* __restrict__ indices) {
  const int64_t row = warp_row();
  if (row >= rows) return;
  Ranked<T> previous(INFINITY, -1);
  for (int64_t pass = 0; pass < k; ++pass) {
    Ranked<T> best(-INFINITY, n);
    for (int64_t i = lane(); i < n; i += kWarp) {
      const Ranked<T> element(x[row * n + i], i);
      if (previous.before(element) && element.before(best)) best = element;
    }
    for (int distance = kWarp / 2; distance > 0; distance /= 2) {
      const T value = __shfl_xor_sync(kAllLanes, best.value, distance);
      const Ranked<T> other(value, __shfl_xor_sync(kAllLanes, best.index, distance));
      if (other.before(best)) best = other;
    }
    if (lane() == 0) indices[row * k + pass] = T(best.index);
    previous = best;
  }
}

}  // namespace

void report_bad_index() {
  if (!index_fault.defined()) return;
  const std::vector<double> fault = std::exchange(index_fault, {}).values();
  if (fault[1] >= 0) throw bad_index(fault[0], static_cast<int64_t>(fault[1]));
}

void gather_gpu(const Tensor& table, const Tensor& indices, Tensor& out) {
  if (!index_fault.defined()) index_fault = no_fault();
  with_element_type(table, [&]<class T>() {
    check_indices_kernel<<<1, kWarp, 0, current_stream()>>>(indices.numel(), table.size(0), read<T>(indices),
                                                            write<double>(index_fault));
    check_launch("check_indices_kernel");
    gather_kernel<T><<<grid_for_elements(out.numel()), kBlock, 0, current_stream()>>>(
        out.numel(), table.size(0), table.size(1), read<T>(table), read<T>(indices), write<T>(out));
    check_launch("gather_kernel");
  });
}

void scatter_add_gpu(const Tensor& values, const Tensor& indices, Tensor& table) {
  with_element_type(table, [&]<class T>() {
    scatter_add_kernel<T><<<grid_for_rows(table.size(0)), kBlock, 0, current_stream()>>>(
        values.size(0), table.size(0), table.size(1), read<T>(values), read<T>(indices), write<T>(table));
    check_launch("scatter_add_kernel");
  });
}

void top_k_gpu(const Tensor& x, Tensor& indices) {
  with_element_type(x, [&]<class T>() {
    top_k_kernel<T><<<grid_for_rows(x.size(0)), kBlock, 0, current_stream()>>>(
        x.size(0), x.size(1), indices.size(1), read<T>(x), write<T>(indices));
    check_launch("top_k_kernel");
  });
}

}  // namespace fg::FG_GPU
