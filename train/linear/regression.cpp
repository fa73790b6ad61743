#include "train/linear/regression.h"

#include "engine/host_device.h"

namespace fg {

std::multimap<int64_t, int64_t> labelled_steps(Model& model, const Dataset& data, size_t i) {
  const TrainingSettings& settings = model.settings();
  const Video& video = data.videos[i];
  const int64_t rows = data.features[i].rows();
  const ClassNumbers numbers(model.classes);
  std::multimap<int64_t, int64_t> labels;
  for (const Segment& segment : video.segments) {
    if (segment.label.empty()) continue;
    int64_t end = rows_to_observe(video.clock, rows, segment, settings.tau_a), first = end - 1;
    if (settings.detects()) {
      end = std::min<int64_t>(std::llround(video.clock.steps_at(segment.end)), rows);
      first = std::min<int64_t>(std::llround(video.clock.steps_at(segment.start)), end - 1);
      if (segment.end <= segment.start || segment.start >= video.duration) continue;
    }
    for (int64_t step = std::max<int64_t>(first, 0); step < end; ++step) {
      labels.emplace(step, numbers[segment.label]);
    }
  }
  for (int64_t step = 0; settings.detects() && step < rows; ++step) {
    if (!labels.contains(step) && data.is_labelled(i, step)) labels.emplace(step, std::ssize(model.classes));
  }
  return labels;
}

Samples linear_samples(Model& model, const Dataset& data, const Standardizer& standardizer,
                       double pace_seconds, int64_t every) {
  every = std::max(
      every, ceil_div(model.num_samples * RowMemory::kParts * data.features[0].cols(), int64_t{1} << 28));
  std::vector<std::pair<Tensor, int64_t>> kept;
  for (int64_t i = 0, count = 0; i < std::ssize(data.videos); ++i) {
    RowMemory memory(standardizer, pace_seconds * data.videos[i].clock.rate);
    Tensor x;
    for (int64_t next = 0; const auto& [step, label] : labelled_steps(model, data, i)) {
      for (; next <= step; ++next) x = memory.add(data.features[i].row(next));
      if (count++ % every == 0) kept.emplace_back(x, label);
    }
  }
  const auto batch = [kept](std::span<const int64_t> indices) {
    std::vector<Tensor> inputs;
    std::vector<double> labels;
    for (const int64_t index : indices) {
      inputs.push_back(kept[index].first);
      labels.push_back(static_cast<double>(kept[index].second));
    }
    return Batch{{"inputs", concat(inputs, 0)},
                 {"labels", from_values({std::ssize(labels)}, labels, {DType::int64})}};
  };
  return {std::ssize(kept), batch};
}

}  // namespace fg
