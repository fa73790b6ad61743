#include "train/step.h"

#include <cmath>

#include "autograd/ops.h"
#include "engine/kernels.h"
#include "engine/random.h"
#include "engine/ranks.h"

namespace fg {
namespace {

// Adds one part's gradient to the parameters. Returns its share of each term, and of the total.
Tensor accumulate(Learner& learner, const Batch& part, const std::vector<LossTerm>& terms,
                  const OnComplete& complete) {
  std::vector<Tensor> shares = learner.forward(part);
  Tensor total = zeros({1}, shares.at(0).options());
  for (size_t i = 0; i < terms.size(); ++i) {
    shares[i] = reshape(shares[i], {1}) / std::max(terms[i].count, 1.0);
    total = total + terms[i].weight * shares[i];
  }
  backward_reporting(total, complete);
  learner.after_backward(part);
  shares.push_back(total);
  return concat(shares, 0).detach();
}

// A term is divided by its count in the whole batch.
std::vector<LossTerm> summed_over_ranks(std::vector<LossTerm> terms) {
  std::vector<double> counts(terms.size());
  for (size_t i = 0; i < terms.size(); ++i) counts[i] = terms[i].count;
  ranks::sum(counts);
  for (size_t i = 0; i < terms.size(); ++i) terms[i].count = counts[i];
  return terms;
}

}  // namespace

Losses PendingLosses::get() const {
  const std::vector<double> numbers = values.values();
  Losses losses{numbers.back(), {}};
  if (!std::isfinite(losses.total)) {
    throw Error("training diverged: the loss of step ", step, " is not finite. Try a lower lr.");
  }
  for (size_t i = 0; i < terms.size(); ++i) losses.terms[terms[i].name] = numbers[i];
  return losses;
}

PendingLosses start_step(Learner& learner, const std::vector<Batch>& batches, const StepOptions& options) {
  PendingLosses losses{options.number, {}, {}};
  learner.optimizer().zero_grad();
  for (const Tensor& tally : learner.tallies()) {
    if (!ranks::leads()) kernels::fill(tally, 0);  // so that the sum over ranks counts earlier steps once
  }
  const OnComplete send = [&](const Node* parameter) { options.exchange->complete(parameter); };

  for (int64_t index = 0, sample = 0; const Batch& batch : batches) {
    const int64_t size = batch.begin()->second.size(0),
                  part_size = options.micro_batch > 0 ? options.micro_batch : size;
    if (options.exchange != nullptr) sample = options.first_samples.at(index++);
    losses.terms = summed_over_ranks(learner.terms(batch));
    for (int64_t first = 0; first < size; first += part_size) {
      Batch part;
      for (const auto& [name, whole] : batch) {
        part[name] = slice(whole, 0, first, std::min(part_size, size - first));
      }
      const RandomScope scope(options.seed, options.number, sample + first);
      const bool sends =
          options.exchange != nullptr && &batch == &batches.back() && first + part_size >= size;
      const Tensor shares = accumulate(learner, part, losses.terms, sends ? send : nullptr) /
                            static_cast<double>(batches.size());
      losses.values = losses.values.defined() ? losses.values + shares : shares;
    }
    sample += size;
  }

  if (!losses.values.defined())
    losses.values = zeros({std::ssize(losses.terms) + 1}, learner.model().options());
  if (options.exchange != nullptr) {
    std::vector<Tensor> others = learner.tallies();
    others.push_back(losses.values);
    options.exchange->finish(others);
  }
  if (on_host(losses.values.device())) losses.get();
  learner.optimizer().step(options.rate_factor);
  learner.after_step();
  return losses;
}

}  // namespace fg
