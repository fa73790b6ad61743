#include "engine/cuda/common.cuh"

namespace fg {
namespace {

using namespace FG_GPU;

template <class T>
__global__ void gather_kernel(int64_t count, int64_t rows, int64_t width, Span<const T> table,
                              Span<const T> indices, Span<T> out) {
  for (int64_t i = first_element(); i < count; i += element_stride()) {
    const int64_t row = row_at(indices[i / width], rows);
    out[i] = row < 0 ? T(0) : table[row * width + i % width];
  }
}

// A warp for each row of the table looks through all indices. Atomics would add in another order on each run.
template <class T>
__global__ void scatter_add_kernel(int64_t count, int64_t rows, int64_t width, Span<const T> values,
                                   Span<const T> indices, Span<T> table) {
  const int64_t row = warp_row();
  for (int64_t i = 0; row < rows && i < count; ++i) {
    if (row_at(indices[i], rows) != row) continue;
    for (int64_t j = lane(); j < width; j += kWarp) table[row * width + j] += values[i * width + j];
  }
}

// A warp for each row. Pass p finds the best element that ranks after the winner of pass p - 1.
template <class T>
__global__ void top_k_kernel(int64_t rows, int64_t n, int64_t k, Span<const T> x, Span<T> indices) {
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

template <>
void Gpu::gather(In table, In indices, Out out) const {
  with_element_type(table, [&]<class T>() {
    launch_elements<gather_kernel<T>>(out.numel(), out.numel(), table.size(0), table.size(1), read<T>(table),
                                      read<T>(indices), write<T>(out));
  });
}

template <>
void Gpu::scatter_add(In values, In indices, Out table) const {
  with_element_type(table, [&]<class T>() {
    launch_rows<scatter_add_kernel<T>>(table.size(0), values.size(0), table.size(0), table.size(1),
                                       read<T>(values), read<T>(indices), write<T>(table));
  });
}

template <>
void Gpu::top_k(In x, Out indices) const {
  with_element_type(x, [&]<class T>() {
    launch_rows<top_k_kernel<T>>(x.size(0), x.size(0), x.size(1), indices.size(1), read<T>(x),
                                 write<T>(indices));
  });
}

}  // namespace fg
