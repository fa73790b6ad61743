#include "train/distributed/sharing.h"

#include "engine/kernels.h"

namespace fg {

GradientExchange::GradientExchange(const Module& model) : options_(model.options()) {
  for (const auto& [name, weight] : model.parameters()) {
    entries_.push_back({name, weight});
    Tensor shared = weight.detach();
    if (!ranks::leads()) kernels::fill(shared, 0);
    backend(shared).start_sum(shared);
    backend(shared).finish_sums();
  }
}

void GradientExchange::complete(const Node* parameter) {
  for (Entry& entry : entries_) {
    if (entry.weight.origin().node.get() == parameter) entry.finished = ++finished_;
  }
  const auto is_finished = [&](size_t i) { return entries_[i].finished > 0; };
  while (under_way_.size() < buckets_.size() &&
         std::ranges::all_of(buckets_[under_way_.size()], is_finished)) {
    send_next();
  }
  ranks::push_sums();
}

void GradientExchange::finish(std::vector<Tensor> others) {
  if (buckets_.empty()) lay_out();
  while (under_way_.size() < buckets_.size()) send_next();
  for (Tensor& x : others) backend(x).start_sum(x);
  backend(options_.device).finish_sums();

  for (Entry& entry : entries_) {
    if (!entry.sent && grad(entry.weight).defined()) {
      throw Error(entry.name, " has a gradient now, and had none in the first step");
    }
    entry.finished = 0;
  }
  under_way_.clear();
  finished_ = 0;
}

void GradientExchange::lay_out() {
  constexpr int64_t kBucketElements = 1 << 20;  // enough that a message's latency does not count
  std::vector<int64_t> places;
  for (const Entry& entry : entries_) {
    const int64_t place = entry.finished > 0 ? entry.finished : INT64_MAX;  // last, if never reported
    places.push_back(grad(entry.weight).defined() ? place : 0);
  }
  ranks::broadcast(places.data(), std::ssize(places) * 8, /*from=*/0);
  std::multimap<int64_t, size_t> order;
  for (size_t i = 0; i < places.size(); ++i) {
    if (places[i] > 0) order.emplace(places[i], i);
  }
  for (int64_t filled = kBucketElements; const auto& [place, i] : order) {
    if (filled >= kBucketElements) {
      buckets_.emplace_back();
      filled = 0;
    }
    buckets_.back().push_back(i);
    entries_[i].sent = true;
    filled += entries_[i].weight.numel();
  }
}

// Each gradient moves into the bucket, and becomes a view of it.
void GradientExchange::send_next() {
  const std::vector<size_t>& members = buckets_[under_way_.size()];
  int64_t total = 0;
  for (const size_t i : members) total += entries_[i].weight.numel();
  Tensor& bucket = under_way_.emplace_back(Shape{total}, options_);
  for (int64_t first = 0; const size_t i : members) {
    const Tensor &weight = entries_[i].weight, own = grad(weight);
    const Tensor view = kernels::reshape(kernels::slice(bucket, 0, first, weight.numel()), weight.shape());
    own.defined() ? kernels::copy_into(view, own) : kernels::fill(view, 0);
    set_grad(weight, view);
    first += weight.numel();
  }
  backend(bucket).start_sum(bucket);
}

}  // namespace fg
