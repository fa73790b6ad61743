#include "engine/cpu/parallel.h"
#include "engine/cpu/vector_math.h"
#include "engine/kernels.h"
#include "engine/strided.h"

namespace fg::cpu {
namespace {

template <class F, class T>
void map_plain(F f, const Walk& walk, const T* a, const T* b, T* out) {
  for (int64_t i = 0; i < walk.count; ++i) {
    const Walk::Offsets at = walk.offsets(i);
    out[at.out] = f(fn::LibraryMath{}, a[at.a], b[at.b]);
  }
}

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

// Works out offsets once for each run along the innermost axis, not once for each element.
template <class F, class T>
void map_tuned(F f, const Walk& walk, const T* a, const T* b, T* out) {
  parallel_ranges(walk.count, 1, [&](int64_t begin, int64_t end) {
    for (int64_t column = begin % walk.sizes[0]; begin < end; column = 0) {
      const Walk::Offsets at = walk.offsets(begin);
      const int64_t length = std::min(walk.sizes[0] - column, end - begin);
      map_run(f, length, walk.steps[0], a + at.a, b + at.b, out + at.out);
      begin += length;
    }
  });
}

}  // namespace

void map_reference(const fn::Map& function, const Tensor& a, const Tensor& b, Tensor& out) {
  with_element_type(out, [&]<class T>() {
    std::visit(
        [&](auto f) { map_plain(f, Walk(out, a, b), a.data<T>(), b.data<T>(), out.mutable_data<T>()); },
        function);
  });
}

void map_cpu(const fn::Map& function, const Tensor& a, const Tensor& b, Tensor& out) {
  with_element_type(out, [&]<class T>() {
    std::visit(
        [&](auto f) { map_tuned(f, Walk(out, a, b), a.data<T>(), b.data<T>(), out.mutable_data<T>()); },
        function);
  });
}

}  // namespace fg::cpu
