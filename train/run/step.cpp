#include "train/run/step.h"

#include <cmath>

#include "autograd/inspect.h"
#include "autograd/ops.h"
#include "engine/kernels.h"
#include "engine/random.h"
#include "engine/scoped.h"
#include "train/distributed/sharing.h"

namespace fg {
namespace {

// [2, terms]: one over each term's count, and each term's weight.
Tensor factors_of(const std::vector<LossTerm>& terms) {
  std::vector<double> factors(2 * terms.size());
  for (size_t i = 0; i < terms.size(); ++i) {
    factors[i] = 1 / std::max(terms[i].count, 1.0);
    factors[terms.size() + i] = terms[i].weight;
  }
  return from_values({2, std::ssize(terms)}, factors, {DType::float64});
}

struct MeanLosses {
  MeanLosses(std::vector<Tensor> sums, const Tensor& factors) {
    for (Tensor& one : sums) one = reshape(one, {1, 1});
    const auto rows = split(factors.to(sums.at(0).options()), 0, {1, 1});
    const Tensor means = concat(sums, 1) * rows[0];
    total = sum(means * rows[1], 1);
    all = reshape(kernels::concat({means, total}, 1), {-1});
  }

  Tensor total, all;  // each term's sum over its count, and last the total
};

}  // namespace

Losses plain_step(Learner& learner, const Batch& batch, const StepOptions& options) {
  const RandomScope dropout(options.seed, options.number);
  const std::vector<LossTerm> terms = learner.terms(batch);
  const Batch inputs = learner.inputs(batch);
  const MeanLosses losses(learner.forward(inputs), factors_of(terms));
  learner.optimizer().zero_grad();
  backward(losses.total);
  learner.after_backward(inputs);
  learner.optimizer().step(options.rate_factor);
  learner.after_step();
  return PendingLosses{options.number, terms, losses.all}.get();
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

// The forward and backward passes, which set `logged.values`. `inputs` are those of each batch, and last the
// numbers that change with each step: each batch's loss factors, and the step's own number.
void run_passes(Learner& learner, const std::vector<Batch>& inputs, const StepOptions& options,
                PendingLosses& logged) {
  const bool alone = options.exchange == nullptr;
  const int64_t batches = std::ssize(inputs) - 1;
  const Tensor &factors = inputs.back().at("factors"), &number = inputs.back().at("number");
  RandomKey key{options.seed, static_cast<uint32_t>(options.number)};
  if (!on_host(number.device())) key.batch_on_device = static_cast<const int64_t*>(number.address());

  learner.optimizer().zero_grad();
  logged.values = {};
  for (int64_t index = 0, first_sample = 0; index < batches; ++index) {
    const int64_t size = inputs[index].begin()->second.size(0);
    const int64_t part_size = options.micro_batch > 0 ? options.micro_batch : size;
    if (!alone) first_sample = options.first_samples.at(index);
    for (int64_t first = 0; first < size; first += part_size) {
      Batch part = inputs[index];
      for (auto& [name, x] : part) x = slice(x, 0, first, std::min(part_size, size - first));
      key.first_sample = static_cast<uint32_t>(first_sample + first);
      const RandomScope dropout(key);
      const MeanLosses losses(learner.forward(part), slice(factors, 0, 2 * index, 2));
      const Tensor& loss = losses.total;
      const Tensor share = batches > 1 ? losses.all / static_cast<double>(batches) : losses.all;
      logged.values = logged.values.defined() ? logged.values + share : share;
      if (on_next_tape) std::exchange(on_next_tape, nullptr)(draw_tape(loss, learner.model().parameters()));
      if (alone && on_host(loss.device())) logged.get();  // throws before a weight changes

      const bool is_last = index + 1 == batches && first + part_size >= size;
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
  learner.after_step();
}

// Ranks send gradients from within the backward pass, and the rest must see each op.
bool may_replay(const StepOptions& options) {
  return options.replay != nullptr && options.replay->applies() && options.exchange == nullptr &&
         !on_next_tape && !profiling() && !FindNan::active();
}

}  // namespace

PendingLosses start_step(Learner& learner, const std::vector<Batch>& batches, const StepOptions& options) {
  PendingLosses logged{options.number, {}, {}};
  const detail::Scoped gathering(gathered_norm, &logged.gradient_norm);
  for (const Tensor& tally : learner.tallies()) {
    if (!ranks::leads()) kernels::fill(tally, 0);  // so that the sum over ranks counts earlier steps once
  }
  std::vector<Batch> inputs;
  std::vector<Tensor> factors;
  for (const Batch& batch : batches) {
    logged.terms = summed_over_ranks(learner.terms(batch));
    factors.push_back(factors_of(logged.terms));
    inputs.push_back(learner.inputs(batch));
  }
  inputs.push_back(
      {{"factors", concat(factors, 0)}, {"number", from_values({}, std::vector{options.number})}});

  const auto passes = [&](const std::vector<Batch>& given) {
    run_passes(learner, given, options, logged);
    return logged.values;
  };
  const bool replays = may_replay(options);
  logged.values = replays ? (*options.replay)(inputs, text(options.seed, ' ', options.micro_batch), passes)
                          : passes(inputs);
  learner.optimizer().step(options.rate_factor);  // one launch, which reads its rates from an uploaded table
  if (replays) options.replay->note_update();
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
