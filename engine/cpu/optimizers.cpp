// One pass over memory for each update. The formulas are in engine/formulas.h.
#include <numeric>

#include "engine/cpu/reduce.h"
#include "engine/kernels.h"

namespace fg::cpu {
namespace {

// Calls body(view) for each parameter. That gives the sum of its gradient's squares, and this their total.
template <class Step, class Body>
Tensor for_each_view(std::vector<Update<Step>>& updates, const Body& body) {
  Tensor squares({1}, {DType::float64});
  double& total = *squares.mutable_data<double>() = 0;
  for (Update<Step>& update : updates) {
    with_element_type(update.weight, [&]<class T>() {
      UpdateView<Step, T> view{update.step,
                               update.weight.numel(),
                               update.gradient.template data<T>(),
                               update.weight.template mutable_data<T>(),
                               {}};
      for (int i = 0; i < Step::kSlots; ++i) view.slots[i] = update.slots[i].template mutable_data<T>();
      total += body(view);
    });
  }
  return squares;
}

const auto update_plain = [](const auto& view) {
  double squares = 0;
  for (int64_t i = 0; i < view.count; ++i) {
    squares += static_cast<double>(view.gradient[i]) * view.gradient[i];
    view.apply(i);
  }
  return squares;
};

// Each piece has a sum of its own, so the total is the same for any number of threads.
const auto update_tuned = []<class Step, class T>(const UpdateView<Step, T>& shared) {
  constexpr int64_t kPiece = 8192, kStrip = 128;
  std::vector<T> sums(ceil_div(shared.count, kPiece));
  parallel_rows(std::ssize(sums), 2 * kPiece, [&](int64_t piece) {
    const auto view = shared;  // in registers
    const int64_t end = std::min((piece + 1) * kPiece, view.count);
    T squares[kStrip] = {};  // with a `reduction` clause instead, GCC does not vectorise SGD
    for (int64_t first = piece * kPiece; first < end; first += kStrip) {
      const int64_t width = std::min(kStrip, end - first);
#pragma omp simd
      for (int64_t i = 0; i < width; ++i) {
        squares[i] += view.gradient[first + i] * view.gradient[first + i];
        view.apply(first + i);
      }
    }
    sums[piece] = row_sum<T>(kStrip, [&](int64_t i) { return squares[i]; });
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
};

}  // namespace

void adam_reference(std::vector<Update<AdamStep>>& updates, Tensor& squares) {
  squares = for_each_view(updates, update_plain);
}
void sgd_reference(std::vector<Update<SgdStep>>& updates, Tensor& squares) {
  squares = for_each_view(updates, update_plain);
}
void adam_cpu(std::vector<Update<AdamStep>>& updates, Tensor& squares) {
  squares = for_each_view(updates, update_tuned);
}
void sgd_cpu(std::vector<Update<SgdStep>>& updates, Tensor& squares) {
  squares = for_each_view(updates, update_tuned);
}

}  // namespace fg::cpu
