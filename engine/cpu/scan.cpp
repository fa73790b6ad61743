#include "engine/backend.h"
#include "engine/cpu/matrix.h"
#include "engine/cpu/parallel.h"

namespace fg {

using namespace cpu;

template <>
void Reference::scan(In input, In factors, bool reverse, Out output) const {
  with_element_type(input, [&]<class T>() {
    for (int64_t sample = 0; sample < input.size(0); ++sample) {
      const auto x = read_matrices<T>(input)[sample];
      const auto y = write_matrices<T>(output)[sample];
      for (int64_t step = 0; step < x.rows; ++step) {
        const ScanStep at(step, x.rows, reverse);
        for (int64_t j = 0; j < x.cols; ++j) {
          y(at.now, j) = x(at.now, j) + (step > 0 ? factors.data<T>()[at.factor] * y(at.last, j) : 0);
        }
      }
    }
  });
}

// A task takes a band of columns through all the steps, so the last step's result is still in the cache.
template <>
void Cpu::scan(In input, In factors, bool reverse, Out output) const {
  with_element_type(input, [&]<class T>() {
    const T* factor = factors.data<T>();
    for (int64_t sample = 0; sample < input.size(0); ++sample) {
      const auto x = read_matrices<T>(input)[sample];
      const auto y = write_matrices<T>(output)[sample];
      parallel_ranges(x.cols, x.rows, [&](int64_t begin, int64_t end) {
        for (int64_t step = 0; step < x.rows; ++step) {
          const ScanStep at(step, x.rows, reverse);
          T* now = y.row(at.now);
          std::copy(x.row(at.now) + begin, x.row(at.now) + end, now + begin);
          if (step == 0) continue;
#pragma omp simd
          for (int64_t j = begin; j < end; ++j) now[j] += factor[at.factor] * y.row(at.last)[j];
        }
      });
    }
  });
}

}  // namespace fg
