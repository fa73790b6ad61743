#include "train/sgear/order.h"

#include <numeric>

#include "train/tasks/anticipation.h"

namespace fg::sgear {
namespace {

constexpr double kSwitch = 0.15;      // the chance of going on as another piece of the same kind did
constexpr double kLost = 0.03;        // and that of going on anywhere at all
constexpr double kUnforeseen = 0.01;  // the chance of an action that no piece votes for
constexpr double kEvidence = 4;  // neighbouring rows err alike, so all those of an action count as this many

double total_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

void scale_to_one(std::vector<double>& values) {
  const double total = total_of(values);
  for (double& value : values) value /= total;
}

}  // namespace

std::vector<int64_t> step_kinds(const Dataset& data, size_t video, const std::vector<ActionClass>& classes) {
  const int64_t steps = data.features[video].rows(), count = std::ssize(classes);
  const auto step_at = [&](double seconds) {
    const double step = data.videos[video].clock.steps_at(seconds);
    return std::llround(std::clamp(step, 0.0, static_cast<double>(steps)));
  };
  std::vector<Segment> segments = data.videos[video].segments;
  std::erase_if(segments, [](const Segment& segment) { return segment.label.empty(); });
  std::ranges::stable_sort(segments, {}, &Segment::start);

  // Of actions that overlap, the one that began last counts.
  const ClassNumbers numbers(classes);
  std::vector<int64_t> kinds(steps, 2 * count);
  for (size_t j = 0; j < segments.size(); ++j) {
    const int64_t first = step_at(segments[j].start), end = step_at(segments[j].end);
    const int64_t next = j + 1 < segments.size() ? step_at(segments[j + 1].start) : steps;
    const int64_t label = numbers[segments[j].label];
    for (int64_t t = first; t < next; ++t) kinds[t] = t == first || t < end ? label : count + label;
  }
  for (int64_t t = 0; t < steps; ++t) {
    if (!data.is_labelled(video, t)) kinds[t] = -1;
  }
  return kinds;
}

ActionOrder::ActionOrder(const Dataset& data, const std::vector<ActionClass>& classes, double tau_a)
    : num_classes(std::ssize(classes)) {
  const ClassNumbers numbers(classes);
  for (size_t i = 0; i < data.videos.size(); ++i) {
    kinds.push_back(2 * num_classes);  // every video starts with such a piece
    steps.push_back(1);
    std::vector<int64_t> piece_of_step;
    for (const int64_t kind : step_kinds(data, i, classes)) {
      if (kind >= 0 && kind != kinds.back()) {
        kinds.push_back(kind);
        steps.push_back(0);
      }
      if (kind >= 0) ++steps.back();
      piece_of_step.push_back(std::ssize(kinds) - 1);
    }
    const Video& video = data.videos[i];
    for (const Segment& segment : video.segments) {
      const int64_t seen = rows_to_observe(video.clock, std::ssize(piece_of_step), segment, tau_a);
      if (segment.label.empty() || seen == 0) continue;
      onset_pieces.push_back(piece_of_step[seen - 1]);
      onset_labels.push_back(numbers[segment.label]);
    }
  }
}

ActionOrder::ActionOrder(const Safetensors& inputs, int64_t num_classes) : num_classes(num_classes) {
  const auto read = [&](const std::string& name, int64_t least, int64_t most) {
    return transformed(inputs.tensor(name).values(), [&](double value) {
      if (value >= static_cast<double>(least) && value <= static_cast<double>(most)) {
        return static_cast<int64_t>(value);
      }
      throw InputError(inputs.path, " is damaged: ", name, " holds ", value, ". Copy the run again.");
    });
  };
  kinds = read("order_kinds", 0, 2 * num_classes);
  steps = read("order_steps", 1, int64_t{1} << 40);
  onset_pieces = read("order_onset_pieces", 0, std::ssize(kinds) - 1);
  onset_labels = read("order_onset_labels", 0, num_classes - 1);
  if (kinds.empty() || steps.size() != kinds.size() || onset_labels.size() != onset_pieces.size()) {
    throw InputError(inputs.path, " is damaged: its order of actions is not whole. Copy the run again.");
  }
}

TensorMap ActionOrder::tensors() const {
  if (empty()) return {};
  const auto tensor_of = [](const std::vector<int64_t>& values) {
    return from_values({std::ssize(values)}, std::vector<double>(values.begin(), values.end()),
                       {DType::int64});
  };
  return {{"order_kinds", tensor_of(kinds)},
          {"order_steps", tensor_of(steps)},
          {"order_onset_pieces", tensor_of(onset_pieces)},
          {"order_onset_labels", tensor_of(onset_labels)}};
}

OrderFilter::OrderFilter(const ActionOrder& order, double pace)
    : order_(order),
      temper_(std::min(kEvidence / pace, 1.0)),
      pieces_of_kind_(2 * order.num_classes + 1),
      log_prior_(order.num_classes + 1, 1) {
  std::vector<double> steps_of_kind(pieces_of_kind_.size());
  for (size_t j = 0; j < order.kinds.size(); ++j) {
    const int64_t kind = order.kinds[j];
    pieces_of_kind_[kind] += 1;
    steps_of_kind[kind] += static_cast<double>(order.steps[j]);
    log_prior_[std::min(kind, order.num_classes)] += static_cast<double>(order.steps[j]);
  }
  for (double& count : log_prior_) count = std::log(count);

  // A piece is expected to last the geometric mean of its own length and the usual one of its kind.
  for (size_t j = 0; j < order.kinds.size(); ++j) {
    const int64_t kind = order.kinds[j];
    const double usual = steps_of_kind[kind] / pieces_of_kind_[kind];
    lengths_.push_back(std::sqrt(static_cast<double>(order.steps[j]) * usual));
    belief_.push_back(kind == 2 * order.num_classes ? 1 : kLost / static_cast<double>(order.kinds.size()));
  }
  scale_to_one(belief_);
}

std::vector<double> OrderFilter::add(const std::vector<double>& logits) {
  advance();
  observe(logits);
  return forecast();
}

// For each piece, the chance that the video is in it and leaves it now.
std::vector<double> OrderFilter::leaving() const {
  std::vector<double> chances(belief_.size());
  for (size_t j = 0; j < chances.size(); ++j) chances[j] = belief_[j] / lengths_[j];
  return chances;
}

// Each piece gives up a share of its value, which is spread over all the pieces of its kind.
std::vector<double> OrderFilter::shared_by_kind(std::vector<double> values) const {
  std::vector<double> means(pieces_of_kind_.size());
  for (size_t j = 0; j < values.size(); ++j) {
    means[order_.kinds[j]] += values[j] / pieces_of_kind_[order_.kinds[j]];
  }
  for (size_t j = 0; j < values.size(); ++j) values[j] += kSwitch * (means[order_.kinds[j]] - values[j]);
  return values;
}

void OrderFilter::advance() {
  const size_t size = belief_.size();
  const std::vector<double> left = leaving(), passed_on = shared_by_kind(left);
  const double lost = kLost * total_of(left) / static_cast<double>(size);
  for (size_t j = 0; j < size; ++j) {
    const size_t before = j == 0 ? size - 1 : j - 1;
    belief_[j] += (1 - kLost) * passed_on[before] + lost - left[j];
  }
}

// p(row | class) is in proportion to p(class | row) / p(class). No row rules a class out altogether.
void OrderFilter::observe(const std::vector<double>& logits) {
  std::vector<double> likelihood(logits.size());
  for (size_t c = 0; c < logits.size(); ++c) likelihood[c] = temper_ * (logits[c] - log_prior_[c]);
  const double largest = std::ranges::max(likelihood);
  for (double& value : likelihood) value = std::exp(value - largest) + 1e-9;

  for (size_t j = 0; j < belief_.size(); ++j) {
    belief_[j] *= likelihood[std::min(order_.kinds[j], order_.num_classes)];
  }
  scale_to_one(belief_);
}

// Each action of training votes with the belief in one step of the piece that came before it.
std::vector<double> OrderFilter::forecast() const {
  std::vector<double> weights = shared_by_kind(leaving());
  scale_to_one(weights);
  std::vector<double> votes(order_.num_classes, kUnforeseen / static_cast<double>(order_.num_classes));
  for (size_t i = 0; i < order_.onset_pieces.size(); ++i) {
    votes[order_.onset_labels[i]] += weights[order_.onset_pieces[i]];
  }
  scale_to_one(votes);
  return transformed(votes, [](double chance) { return std::log(chance); });
}

}  // namespace fg::sgear
