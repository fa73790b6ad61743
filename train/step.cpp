#include "train/step.h"

#include <cmath>

#include "autograd/ops.h"
#include "engine/random.h"

namespace fg {
namespace {

// Adds one part's share of the batch's loss to `losses`, and its gradient to the parameters.
void accumulate(Learner& learner, const Batch& part, const std::vector<LossTerm>& terms, Losses& losses) {
  std::vector<Tensor> shares = learner.forward(part);
  Tensor total = zeros({}, shares.at(0).options());
  for (size_t i = 0; i < terms.size(); ++i) {
    shares[i] = shares[i] / std::max(terms[i].count, 1.0);
    total = total + terms[i].weight * shares[i];
  }
  backward(total);
  learner.after_backward(part);

  losses.total += total.item();
  for (size_t i = 0; i < terms.size(); ++i) losses.terms[terms[i].name] += shares[i].item();
}

}  // namespace

Losses train_step(Learner& learner, const std::vector<Batch>& batches, const StepOptions& options) {
  Losses losses;
  learner.optimizer().zero_grad();
  int64_t earlier_samples = 0;
  for (const Batch& batch : batches) {
    const int64_t size = batch.begin()->second.size(0),
                  part_size = options.micro_batch > 0 ? options.micro_batch : size;
    const std::vector<LossTerm> terms = learner.terms(batch);
    for (int64_t first = 0; first < size; first += part_size) {
      Batch part;
      for (const auto& [name, whole] : batch) {
        part[name] = slice(whole, 0, first, std::min(part_size, size - first));
      }
      const RandomScope scope(options.seed, options.number, earlier_samples + first);
      accumulate(learner, part, terms, losses);
    }
    earlier_samples += size;
  }
  losses.total /= static_cast<double>(batches.size());
  for (auto& [name, value] : losses.terms) value /= static_cast<double>(batches.size());
  if (!std::isfinite(losses.total)) {
    throw Error("training diverged: the loss of step ", options.number, " is not finite. Try a lower lr.");
  }
  learner.optimizer().step(options.rate_factor);
  learner.after_step();
  return losses;
}

}  // namespace fg
