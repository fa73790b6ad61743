#include "train/distributed/sharing.h"

#include "autograd/ops.h"
#include "engine/kernels.h"
#include "train/run/run_folder.h"

namespace fg {
namespace {

constexpr const char* kAdviceToRanks = "Every rank must get the same arguments and see the same files.";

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

void require_agreement(const std::string& what, int64_t value) { require_same_on_all_ranks({{what, value}}); }

void require_same_on_all_ranks(const Json& facts) {
  if (!ranks::joined()) return;
  const std::string own = dump(facts);
  int64_t size = std::ssize(own);
  ranks::broadcast(&size, sizeof size, /*from=*/0);
  std::string leading = own;
  leading.resize(size);
  ranks::broadcast(leading.data(), size, /*from=*/0);
  if (const auto difference = first_difference(Json::parse(own), Json::parse(leading))) {
    throw InputError(difference->what, " is ", difference->first, " here and ", difference->second,
                     " on rank 0. ", kAdviceToRanks);
  }
  ranks::barrier();
}

// Unlike processors may round the first weights differently, so each tensor's sum need only be close.
void require_same_weights(const TensorMap& weights) {
  if (!ranks::joined()) return;
  const NoGrad no_grad;
  require_agreement("the number of tensors", std::ssize(weights));
  for (const auto& [name, x] : weights) {
    const double own = sum(x).item();
    const double norm = std::sqrt(sum(x * x).item());
    double leading = own;
    ranks::broadcast(&leading, sizeof leading, /*from=*/0);
    if (std::abs(own - leading) > 1e-3 * norm) {
      throw InputError("the weights ", name, " are not those of rank 0. ", kAdviceToRanks);
    }
  }
  ranks::barrier();
}

}  // namespace fg
