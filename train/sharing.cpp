#include "train/sharing.h"

#include "engine/kernels.h"

namespace fg {
namespace {

void broadcast_tensors(std::vector<Tensor>& tensors, int from) {
  int64_t count = std::ssize(tensors);
  ranks::broadcast(&count, sizeof count, from);
  tensors.resize(count);
  for (Tensor& x : tensors) {
    Shape shape = x.shape();
    ranks::broadcast(&shape, sizeof shape, from);
    x = x.defined() ? kernels::contiguous(x) : Tensor(shape, {});
    ranks::broadcast(x.mutable_data<float>(), 4 * x.numel(), from);
  }
}

}  // namespace

// A rank does several tasks between meetings, so that long and short ones even out.
void share_out(int64_t tasks, const std::function<std::vector<Tensor>(int64_t)>& make,
               const std::function<void(int64_t, const std::vector<Tensor>&)>& use) {
  require_agreement("the number of videos or batches", tasks);
  const int64_t count = ranks::place().count, round = count == 1 ? 1 : 8 * count;
  for (int64_t first = 0; first < tasks; first += round) {
    std::vector<std::vector<Tensor>> results(std::min(round, tasks - first));
    for (int64_t i = 0; i < std::ssize(results); ++i) {
      if (is_own(first + i)) results[i] = make(first + i);
    }
    for (int64_t i = 0; i < std::ssize(results); ++i) {
      broadcast_tensors(results[i], static_cast<int>((first + i) % count));
      use(first + i, results[i]);
      results[i].clear();
    }
  }
}

void require_agreement(const std::string& what, int64_t value) {
  int64_t leading = value;
  ranks::broadcast(&leading, sizeof leading, /*from=*/0);
  if (value != leading) {
    throw InputError(what, " is ", value, " here and ", leading,
                     " on rank 0. Every rank must get the same arguments and see the same files.");
  }
  ranks::barrier();
}

}  // namespace fg
