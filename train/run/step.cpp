#include "train/run/step.h"

#include <cmath>

#include "autograd/inspect.h"
#include "autograd/ops.h"
#include "engine/kernels.h"
#include "engine/random.h"
#include "train/distributed/sharing.h"

namespace fg {
namespace {

// Each term's sum over its count, and last the total, in which each term has its weight.
std::vector<Tensor> mean_losses(const std::vector<LossTerm>& terms, std::vector<Tensor> losses) {
  Tensor total = zeros({1}, losses.at(0).options());
  for (size_t i = 0; i < losses.size(); ++i) {
    losses[i] = reshape(losses[i], {1}) / std::max(terms.at(i).count, 1.0);
    total = total + terms[i].weight * losses[i];
  }
  losses.push_back(total);
  return losses;
}

}  // namespace

Losses plain_step(Learner& learner, const Batch& batch, const StepOptions& options) {
  const RandomScope dropout(options.seed, options.number);
  const std::vector<LossTerm> terms = learner.terms(batch);
  const std::vector<Tensor> losses = mean_losses(terms, learner.forward(batch));
  learner.optimizer().zero_grad();
  backward(losses.back());
  learner.after_backward(batch);
  learner.optimizer().step(options.rate_factor);
  learner.after_step();
  return PendingLosses{options.number, terms, concat(losses, 0)}.get();
}

// ---- The same step, split over batches, micro-batches and ranks.

namespace {

// A term is divided by its count in the whole batch.
std::vector<LossTerm> summed_over_ranks(std::vector<LossTerm> terms) {
  std::vector<double> counts(terms.size());
  for (size_t i = 0; i < terms.size(); ++i) counts[i] = terms[i].count;
  ranks::sum(counts);
  for (size_t i = 0; i < terms.size(); ++i) terms[i].count = counts[i];
  return terms;
}

// In the last backward pass of a step, each gradient is used as soon as it is complete. It goes to the other
// ranks, or on the CPU into its weight.
void last_backward(const Tensor& loss, Learner& learner, const StepOptions& options) {
  const bool updates_early = on_host(loss.device()) && !options.keeps_gradients;
  if (options.exchange == nullptr && !updates_early) return backward(loss);
  detail::backward_reporting(loss, [&](const detail::Node* parameter) {
    if (options.exchange != nullptr) {
      options.exchange->complete(parameter);
    } else {
      detail::update_early(learner.optimizer(), parameter, options.rate_factor);
    }
  });
}

}  // namespace

PendingLosses start_step(Learner& learner, const std::vector<Batch>& batches, const StepOptions& options) {
  const bool alone = options.exchange == nullptr;
  PendingLosses logged{options.number, {}, {}};
  learner.optimizer().zero_grad();
  for (const Tensor& tally : learner.tallies()) {
    if (!ranks::leads()) kernels::fill(tally, 0);  // so that the sum over ranks counts earlier steps once
  }

  for (int64_t index = 0, first_sample = 0; const Batch& batch : batches) {
    const int64_t size = batch.begin()->second.size(0);
    const int64_t part_size = options.micro_batch > 0 ? options.micro_batch : size;
    if (!alone) first_sample = options.first_samples.at(index++);
    logged.terms = summed_over_ranks(learner.terms(batch));
    for (int64_t first = 0; first < size; first += part_size) {
      Batch part;
      for (const auto& [name, x] : batch) part[name] = slice(x, 0, first, std::min(part_size, size - first));
      const RandomScope dropout(options.seed, options.number, first_sample + first);
      const std::vector<Tensor> losses = mean_losses(logged.terms, learner.forward(part));
      const Tensor& loss = losses.back();
      const Tensor share = concat(losses, 0).detach() / static_cast<double>(batches.size());
      logged.values = logged.values.defined() ? logged.values + share : share;
      if (on_next_tape) std::exchange(on_next_tape, nullptr)(draw_tape(loss, learner.model().parameters()));
      if (alone && on_host(loss.device())) logged.get();  // throws before a weight changes

      const bool is_last = &batch == &batches.back() && first + part_size >= size;
      is_last ? last_backward(loss, learner, options) : backward(loss);
      learner.after_backward(part);
    }
    first_sample += size;
  }

  if (!logged.values.defined()) {  // this rank had no samples
    logged.values = zeros({std::ssize(logged.terms) + 1}, learner.model().options());
  }
  if (!alone) {
    std::vector<Tensor> others = learner.tallies();
    others.push_back(logged.values);
    options.exchange->finish(others);
    if (on_host(logged.values.device())) logged.get();
  }
  learner.optimizer().step(options.rate_factor);
  learner.after_step();
  return logged;
}

Losses PendingLosses::get() const {
  const std::vector<double> numbers = values.values();
  Losses losses{numbers.back(), {}};
  if (!std::isfinite(losses.total)) {
    throw Error("training diverged: the loss of step ", step, " is not finite. Try a lower lr.");
  }
  for (size_t i = 0; i < terms.size(); ++i) losses.terms[terms[i].name] = numbers[i];
  return losses;
}

}  // namespace fg
