#include "engine/cuda/common.cuh"

namespace fg {
namespace {

using namespace FG_GPU;

// Steps are few and columns many, so a thread takes one column through all the steps, in a register.
template <class T>
__global__ void scan_kernel(int64_t columns, int64_t steps, int64_t width, bool reverse, Span<const T> x,
                            Span<const T> factors, Span<T> y) {
  for (int64_t column = first_element(); column < columns; column += element_stride()) {
    const int64_t first = column / width * steps * width + column % width;
    T state = 0;
    for (int64_t step = 0; step < steps; ++step) {
      const ScanStep at(step, steps, reverse);
      state = x[first + at.now * width] + (step > 0 ? factors[at.factor] * state : T(0));
      y[first + at.now * width] = state;
    }
  }
}

}  // namespace

template <>
void Gpu::scan(In x, In factors, bool reverse, Out y) const {
  const int64_t columns = x.size(0) * x.size(2);
  with_element_type(x, [&]<class T>() {
    launch_elements<scan_kernel<T>>(columns, columns, x.size(1), x.size(2), reverse, read<T>(x),
                                    read<T>(factors), write<T>(y));
  });
}

}  // namespace fg
