#include "engine/cuda/common.cuh"
#include "engine/kernels.h"

namespace fg::FG_GPU {
namespace {

// The first kernel to read: a thread for each element. The last block may have threads to spare.
template <class T>
__global__ void add_kernel(int64_t n, const T* a, const T* b, T* c) {
  // <lab 5 add>
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i];
  // </lab>
}

template <class T>
__global__ void fill_kernel(T value, Walk walk, T* out) {
  for (int64_t i = first_element(); i < walk.count; i += element_stride()) out[walk.offsets(i).out] = value;
}

// Any function, over any strides. No pointer here is __restrict__, since the result may replace an operand.
template <class F, class T>
__global__ void map_kernel(F f, Walk walk, const T* a, const T* b, T* out) {
  // <lab 5 map>
  for (int64_t i = first_element(); i < walk.count; i += element_stride()) {
    const Walk::Offsets at = walk.offsets(i);
    out[at.out] = f(fn::LibraryMath{}, a[at.a], b[at.b]);
  }
  // </lab>
}

}  // namespace

void map_gpu(const fn::Map& function, const Tensor& a, const Tensor& b, Tensor& out) {
  const Walk walk(out, a, b);
  const int64_t n = walk.count;
  if (n == 0) return;
  const bool contiguous = a.is_contiguous() && b.is_contiguous() && out.is_contiguous();
  with_function(function, out, [&]<class T, class F>(F f) {
    if constexpr (std::is_same_v<F, fn::Fill>) {
      fill_kernel<<<grid_for_elements(n), kBlock, 0, current_stream()>>>(T(f.value), walk,
                                                                         write_strided<T>(out));
    } else if (std::is_same_v<F, fn::Add> && contiguous) {
      add_kernel<<<grid_of(ceil_div(n, kBlock)), kBlock, 0, current_stream()>>>(n, read<T>(a), read<T>(b),
                                                                                write<T>(out));
    } else {
      map_kernel<<<grid_for_elements(n), kBlock, 0, current_stream()>>>(
          f, walk, read_strided<T>(a), read_strided<T>(b), write_strided<T>(out));
    }
  });
  check_launch("map_kernel");
}

}  // namespace fg::FG_GPU
