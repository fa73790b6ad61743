#include "engine/cuda/softmax.cuh"

namespace fg {
namespace {

using namespace FG_GPU;

template <class T>
__global__ void softmax_kernel(int64_t rows, int64_t n, Span<const T> x, Span<T> y) {
  const int64_t row = warp_row();
  if (row < rows) softmax_row<T>(n, 1, x + row * n, y + row * n);
}

template <class T>
__global__ void softmax_backward_kernel(int64_t rows, int64_t n, Span<const T> y, Span<const T> dy,
                                        Span<T> dx) {
  const int64_t row = warp_row();
  if (row < rows) softmax_row_backward<T>(n, 1, y + row * n, dy + row * n, dx + row * n);
}

}  // namespace

template <>
void Gpu::softmax(In x, Out y) const {
  with_element_type(x, [&]<class T>() {
    launch_rows<softmax_kernel<T>>(x.size(0), x.size(0), x.size(1), read<T>(x), write<T>(y));
  });
}

template <>
void Gpu::softmax_backward(In y, In dy, Out dx) const {
  with_element_type(y, [&]<class T>() {
    launch_rows<softmax_backward_kernel<T>>(y.size(0), y.size(0), y.size(1), read<T>(y), read<T>(dy),
                                            write<T>(dx));
  });
}

}  // namespace fg
