#include "engine/cpu/reduce.h"
#include "engine/dispatch.h"

namespace fg::cpu {

void sum_reference(const Tensor& x, Tensor& out) {
  const int64_t outer = x.size(0), n = x.size(1), inner = x.size(2);
  with_any_type(x, [&]<class T>() {
    const T* terms = x.data<T>();
    T* sums = out.mutable_data<T>();
    for (int64_t o = 0; o < outer; ++o) {
      for (int64_t j = 0; j < inner; ++j) {
        Accumulator<T> total = 0;
        for (int64_t i = 0; i < n; ++i) total += terms[(o * n + i) * inner + j];
        sums[o * inner + j] = static_cast<T>(total);
      }
    }
  });
}

void sum_cpu(const Tensor& x, Tensor& out) {
  const int64_t outer = x.size(0), n = x.size(1), inner = x.size(2);
  with_any_type(x, [&]<class T>() {
    const T* terms = x.data<T>();
    T* sums = out.mutable_data<T>();
    if (inner == 1) {  // one row may be a whole tensor, too long to add up in float32
      return parallel_rows(outer, n, [=](int64_t o) {
        sums[o] = static_cast<T>(row_sum<Accumulator<T>>(n, [=](int64_t i) { return terms[o * n + i]; }));
      });
    }
    for (int64_t o = 0; o < outer; ++o) {
      column_sums(n, inner, sums + o * inner,
                  [=](int64_t i, int64_t j) { return terms[(o * n + i) * inner + j]; });
    }
  });
}

}  // namespace fg::cpu
