// One pass over memory for each update. The formulas are in engine/formulas.h.
#include "engine/backend.h"
#include "engine/cpu/parallel.h"

namespace fg {
namespace {

template <class Step, class T, class... State>
void update_plain(Step step, int64_t count, const T* gradient, T* weight, State*... state) {
  for (int64_t i = 0; i < count; ++i) step(weight[i], gradient[i], state[i]...);
}

template <class Step, class T, class... State>
void update_tuned(Step step, int64_t count, const T* gradient, T* weight, State*... state) {
  cpu::parallel_ranges(count, 1, [=](int64_t begin, int64_t end) {
#pragma omp simd
    for (int64_t i = begin; i < end; ++i) step(weight[i], gradient[i], state[i]...);
  });
}

}  // namespace

template <>
void Reference::adam(const AdamStep& step, In gradient, Out weight, Out mean, Out square) const {
  with_element_type(weight, [&]<class T>() {
    update_plain(step, weight.numel(), gradient.data<T>(), weight.mutable_data<T>(), mean.mutable_data<T>(),
                 square.mutable_data<T>());
  });
}

template <>
void Reference::sgd(const SgdStep& step, In gradient, Out weight, Out velocity) const {
  with_element_type(weight, [&]<class T>() {
    update_plain(step, weight.numel(), gradient.data<T>(), weight.mutable_data<T>(),
                 velocity.mutable_data<T>());
  });
}

template <>
void Cpu::adam(const AdamStep& step, In gradient, Out weight, Out mean, Out square) const {
  with_element_type(weight, [&]<class T>() {
    update_tuned(step, weight.numel(), gradient.data<T>(), weight.mutable_data<T>(), mean.mutable_data<T>(),
                 square.mutable_data<T>());
  });
}

template <>
void Cpu::sgd(const SgdStep& step, In gradient, Out weight, Out velocity) const {
  with_element_type(weight, [&]<class T>() {
    update_tuned(step, weight.numel(), gradient.data<T>(), weight.mutable_data<T>(),
                 velocity.mutable_data<T>());
  });
}

}  // namespace fg
