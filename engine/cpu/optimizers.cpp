// One pass over memory for each update. The formulas are in engine/formulas.h.
#include "engine/cpu/parallel.h"
#include "engine/kernels.h"

namespace fg::cpu {
namespace {

// Calls body(view) for each parameter.
template <class Step, class Body>
void for_each_view(std::vector<Update<Step>>& updates, const Body& body) {
  for (Update<Step>& update : updates) {
    with_element_type(update.weight, [&]<class T>() {
      UpdateView<Step, T> view{update.step,
                               update.weight.numel(),
                               update.gradient.template data<T>(),
                               update.weight.template mutable_data<T>(),
                               {}};
      for (int i = 0; i < Step::kSlots; ++i) view.slots[i] = update.slots[i].template mutable_data<T>();
      body(view);
    });
  }
}

const auto update_plain = [](const auto& view) {
  for (int64_t i = 0; i < view.count; ++i) view.apply(i);
};

const auto update_tuned = [](const auto& shared) {
  parallel_ranges(shared.count, 2, [&](int64_t begin, int64_t end) {
    const auto view = shared;  // in registers
#pragma omp simd
    for (int64_t i = begin; i < end; ++i) view.apply(i);
  });
};

}  // namespace

void adam_reference(std::vector<Update<AdamStep>>& updates) { for_each_view(updates, update_plain); }
void sgd_reference(std::vector<Update<SgdStep>>& updates) { for_each_view(updates, update_plain); }
void adam_cpu(std::vector<Update<AdamStep>>& updates) { for_each_view(updates, update_tuned); }
void sgd_cpu(std::vector<Update<SgdStep>>& updates) { for_each_view(updates, update_tuned); }

}  // namespace fg::cpu
