#include "engine/cpu/parallel.h"
#include "engine/cpu/vector_math.h"
#include "engine/kernels.h"
#include "engine/strided.h"

namespace fg::cpu {
namespace {

template <class F, class T>
void map_run(F f, int64_t length, Walk::Offsets step, const T* a, const T* b, T* out) {
  if (step.out == 1 && step.a == 1 && step.b == 1) {
#pragma omp simd
    for (int64_t i = 0; i < length; ++i) out[i] = f(VectorMath{}, a[i], b[i]);
  } else if (step.out == 1 && step.a == 1 && step.b == 0) {  // one number for the whole row
    const T same = *b;
#pragma omp simd
    for (int64_t i = 0; i < length; ++i) out[i] = f(VectorMath{}, a[i], same);
  } else {
    for (int64_t i = 0; i < length; ++i) {
      out[i * step.out] = f(VectorMath{}, a[i * step.a], b[i * step.b]);
    }
  }
}

}  // namespace

void map_reference(const fn::Map& function, const Tensor& left, const Tensor& right, Tensor& output) {
  const Walk walk(output, left, right);
  with_function(function, output, [&]<class T>(auto f) {
    const T *a = left.data<T>(), *b = right.data<T>();
    T* out = output.mutable_data<T>();
    for (int64_t i = 0; i < walk.count; ++i) {
      const Walk::Offsets at = walk.offsets(i);
      out[at.out] = f(fn::LibraryMath{}, a[at.a], b[at.b]);
    }
  });
}

// Works out offsets once for each run along the innermost axis, not once for each element.
void map_cpu(const fn::Map& function, const Tensor& left, const Tensor& right, Tensor& output) {
  const Walk walk(output, left, right);
  with_function(function, output, [&]<class T>(auto f) {
    const T *a = left.data<T>(), *b = right.data<T>();
    T* out = output.mutable_data<T>();
    parallel_ranges(walk.count, 1, [&](int64_t begin, int64_t end) {
      for (int64_t column = begin % walk.sizes[0]; begin < end; column = 0) {
        const Walk::Offsets at = walk.offsets(begin);
        const int64_t length = std::min(walk.sizes[0] - column, end - begin);
        map_run(f, length, walk.steps[0], a + at.a, b + at.b, out + at.out);
        begin += length;
      }
    });
  });
}

}  // namespace fg::cpu
