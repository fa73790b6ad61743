#include "train/sgear/memory.h"

#include "train/tasks/anticipation.h"

namespace fg::sgear {

std::vector<int64_t> order_states(const Dataset& data, size_t i, const std::vector<ActionClass>& classes) {
  const Video& video = data.videos[i];
  const int64_t steps = data.features[i].rows(), count = std::ssize(classes);
  const auto step_at = [&](double seconds) {
    return std::llround(std::clamp(video.clock.steps_at(seconds), 0.0, static_cast<double>(steps)));
  };
  std::vector<Segment> segments = video.segments;
  std::erase_if(segments, [](const Segment& segment) { return segment.label.empty(); });
  std::ranges::stable_sort(segments, {}, &Segment::start);

  // Each action holds the state until the next begins.
  const ClassNumbers numbers(classes);
  std::vector<int64_t> states(steps, 2 * count);
  for (size_t j = 0; j < segments.size(); ++j) {
    const int64_t first = step_at(segments[j].start), end = step_at(segments[j].end);
    const int64_t next = j + 1 < segments.size() ? step_at(segments[j + 1].start) : steps;
    const int64_t label = numbers[segments[j].label];
    for (int64_t t = first; t < next; ++t) states[t] = t == first || t < end ? label : count + label;
  }
  for (int64_t t = 0; t < steps; ++t) {
    if (!data.is_labelled(i, t)) states[t] = -1;
  }
  return states;
}

ActionOrder::ActionOrder(int64_t classes)
    : transitions(zeros({2 * classes + 1, 2 * classes + 1})),
      onsets(zeros({2 * classes + 1, classes})),
      log_prior(zeros({classes + 1})) {}

// No count starts at zero, so that an order which training never showed is unlikely, and not impossible.
ActionOrder::ActionOrder(const Dataset& data, const std::vector<ActionClass>& classes, double tau_a) {
  const int64_t count = std::ssize(classes), size = 2 * count + 1;
  const ClassNumbers numbers(classes);
  std::vector<double> moves(size * size, 0.02), starts(size * count, 0.1), steps(count + 1, 1);
  for (size_t i = 0; i < data.videos.size(); ++i) {
    const Video& video = data.videos[i];
    const std::vector<int64_t> states = order_states(data, i, classes);
    for (size_t t = 0; t < states.size(); ++t) {
      if (states[t] < 0) continue;
      steps[std::min(states[t], count)] += 1;
      if (t > 0 && states[t - 1] >= 0) moves[states[t - 1] * size + states[t]] += 1;
    }
    for (const Segment& segment : video.segments) {
      const int64_t seen = rows_to_observe(video.clock, std::ssize(states), segment, tau_a);
      if (segment.label.empty() || seen == 0 || states[seen - 1] < 0) continue;
      starts[states[seen - 1] * count + numbers[segment.label]] += 1;
    }
  }
  const Tensor counted_moves = from_values({size, size}, moves);
  const Tensor visits = sum(counted_moves, 1);  // [S, 1]
  transitions = counted_moves / visits;
  onsets = from_values({size, count}, starts) / (visits + 5);
  log_prior = log_softmax(log(from_values({count + 1}, steps)));
}

TensorMap ActionOrder::tensors() const {
  if (!transitions.defined()) return {};
  return {{"order_transitions", transitions}, {"order_onsets", onsets}, {"order_log_prior", log_prior}};
}

// Neighbouring rows err alike, so all the rows of a usual action count as only six pieces of evidence.
Memory::Memory(const Network& network, const Standardizer& standardizer, ActionOrder order,
               const Clock& clock)
    : means_(standardizer, network.config.pace_seconds * clock.rate),
      order_(std::move(order)),
      temper_(std::min(6 / (network.config.pace_seconds * clock.rate), 1.0)) {
  if (!order_.transitions.defined()) return;
  weight_ = network.step_classifier->weight.detach().to(Options{});
  bias_ = network.step_classifier->bias.detach().to(Options{});
  const int64_t size = order_.transitions.size(0);
  belief_ = concat({zeros({1, size - 1}), ones({1, 1})}, 1);
}

// The forward algorithm: belief = (belief A) p(row | state), where p(row | class) is in proportion to
// p(class | row) / p(class).
Recollection Memory::add(const std::vector<float>& row) {
  const NoGrad no_grad;
  const Tensor means = means_.add(row);
  if (!belief_.defined()) return {means, {}};
  const int64_t count = order_.onsets.size(1);
  const Tensor logits = linear(slice(means, 1, 0, std::ssize(row)), weight_, bias_);
  const Tensor by_class = softmax(temper_ * (logits - order_.log_prior));  // [1, K + 1]
  const Tensor background = slice(by_class, 1, count, 1) * ones({1, count});
  const Tensor by_state = concat({by_class, background}, 1);  // [1, S]

  belief_ = matmul(belief_, order_.transitions) * by_state;
  belief_ = belief_ / sum(belief_);
  return {means, log_softmax(log(matmul(belief_, order_.onsets)))};
}

}  // namespace fg::sgear
