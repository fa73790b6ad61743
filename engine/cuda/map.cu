#include "engine/cuda/common.cuh"
#include "engine/kernels.h"

namespace fg::FG_GPU {
namespace {

template <class F, class T>
__global__ void map_kernel(F f, Walk walk, Span<const T> a, Span<const T> b, Span<T> out) {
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
  with_function(function, out, [&]<class T, class F>(F f) {
    launch_elements<map_kernel<F, T>>(walk.count, f, walk, read_strided<T>(a), read_strided<T>(b),
                                      write_strided<T>(out));
  });
}

}  // namespace fg::FG_GPU
