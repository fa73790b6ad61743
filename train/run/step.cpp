#include "train/run/step.h"

#include <cmath>

#include "autograd/inspect.h"
#include "autograd/ops.h"
#include "engine/kernels.h"
#include "engine/random.h"
#include "engine/ranks.h"

namespace fg {
namespace {

// A term is divided by its count in the whole batch.
std::vector<LossTerm> summed_over_ranks(std::vector<LossTerm> terms) {
  std::vector<double> counts(terms.size());
  for (size_t i = 0; i < terms.size(); ++i) counts[i] = terms[i].count;
  ranks::sum(counts);
  for (size_t i = 0; i < terms.size(); ++i) terms[i].count = counts[i];
  return terms;
}

class Stepper {
 public:
  Stepper(Learner& learner, const StepOptions& options)
      : learner_(learner), options_(options), losses_{options.number, {}, {}} {}

  PendingLosses run(const std::vector<Batch>& batches) {
    learner_.optimizer().zero_grad();
    for (const Tensor& tally : learner_.tallies()) {
      if (!ranks::leads()) kernels::fill(tally, 0);  // so that the sum over ranks counts earlier steps once
    }
    for (int64_t index = 0, sample = 0; const Batch& batch : batches) {
      const int64_t size = batch.begin()->second.size(0),
                    most = options_.micro_batch > 0 ? options_.micro_batch : size;
      if (options_.exchange != nullptr) sample = options_.first_samples.at(index++);
      losses_.terms = summed_over_ranks(learner_.terms(batch));
      for (int64_t first = 0; first < size; first += most) {
        Batch part;
        for (const auto& [name, whole] : batch) {
          part[name] = slice(whole, 0, first, std::min(most, size - first));
        }
        const RandomScope dropout(options_.seed, options_.number, sample + first);
        const Tensor loss = forward(part, batches.size());
        const bool is_last = &batch == &batches.back() && first + most >= size;
        detail::backward_reporting(loss, is_last ? use_of_gradients() : nullptr);
        learner_.after_backward(part);
      }
      sample += size;
    }
    finish();
    return losses_;
  }

 private:
  // This part's share of its batch's loss.
  Tensor forward(const Batch& part, size_t batches) {
    std::vector<Tensor> shares = learner_.forward(part);
    Tensor total = zeros({1}, shares.at(0).options());
    for (size_t i = 0; i < shares.size(); ++i) {
      shares[i] = reshape(shares[i], {1}) / std::max(losses_.terms.at(i).count, 1.0);
      total = total + losses_.terms[i].weight * shares[i];
    }
    shares.push_back(total);
    const Tensor logged = concat(shares, 0).detach() / static_cast<double>(batches);
    losses_.values = losses_.values.defined() ? losses_.values + logged : logged;
    if (on_next_tape) std::exchange(on_next_tape, nullptr)(draw_tape(total, learner_.model().parameters()));
    return total;
  }

  // In the last backward pass, a complete gradient goes to the other ranks, or on the CPU into its weight.
  detail::OnComplete use_of_gradients() {
    if (options_.exchange != nullptr) {
      return [this](const detail::Node* parameter) { options_.exchange->complete(parameter); };
    }
    if (options_.keeps_gradients || !on_host(losses_.values.device())) return {};
    losses_.get();
    begun_ = true;
    return learner_.optimizer().begin_step(options_.rate_factor);
  }

  void finish() {
    if (!losses_.values.defined()) {
      losses_.values = zeros({std::ssize(losses_.terms) + 1}, learner_.model().options());
    }
    if (options_.exchange != nullptr) {
      std::vector<Tensor> others = learner_.tallies();
      others.push_back(losses_.values);
      options_.exchange->finish(others);
    }
    if (on_host(losses_.values.device())) losses_.get();
    begun_ ? learner_.optimizer().finish_step(options_.rate_factor)
           : learner_.optimizer().step(options_.rate_factor);
    learner_.after_step();
  }

  Learner& learner_;
  const StepOptions& options_;
  PendingLosses losses_;
  bool begun_ = false;  // the optimiser's step
};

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
  return Stepper(learner, options).run(batches);
}

}  // namespace fg
