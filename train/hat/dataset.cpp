#include "train/hat/dataset.h"

#include "data/faults.h"
#include "data/windows.h"

namespace fg::hat {

int64_t Dataset::steps() const {
  int64_t total = 0;
  for (const Array& video : features) total += video.rows();
  return total;
}

Actions training_actions(const Dataset& data, const std::vector<std::string>& classes,
                         const Path& annotations) {
  Faults faults;
  std::map<std::string, std::vector<std::string>> oddities;
  Actions actions(data.videos.size());
  for (size_t i = 0; i < data.videos.size(); ++i) {
    const Video& video = data.videos[i];
    const double duration = video.duration.value(),
                 rate = static_cast<double>(data.features[i].rows()) / duration;
    for (size_t j = 0; j < video.segments.size(); ++j) {
      const auto& [start, end, label, id] = video.segments[j];
      const std::string place = text("video ", in_quotes(video.name), ", annotations[", j, "]");
      if (end < start) {
        faults.add(annotations.string(), ": ", place, ": the segment [", start, ", ", end,
                   "] ends before it starts. Swap or correct the times.");
      } else if (end == start) {
        oddities["with no length, not trained on"].push_back(place);
      } else if (start >= duration || end <= 0) {
        oddities["outside the video, not trained on"].push_back(place);
      } else {
        if (start < 0 || end > duration + 1 / rate) {
          oddities["partly outside the video, kept whole"].push_back(place);
        }
        actions[i].push_back({{start * rate, end * rate},
                              std::lower_bound(classes.begin(), classes.end(), label) - classes.begin()});
      }
    }
  }
  for (const auto& [kind, places] : oddities) {
    warn(text(counted(std::ssize(places), "segment"), ' ', kind, ": ", some_of(places)));
  }
  faults.throw_if_any();
  if (std::all_of(actions.begin(), actions.end(), [](const auto& of_video) { return of_video.empty(); })) {
    throw InputError(
        annotations.string(), ": subset ", in_quotes(data.videos[0].subset),
        " has no segment to train on. Segments are [start, end] in seconds, within the video's duration.");
  }
  return actions;
}

Samples training_samples(const Config& config, const Dataset& data, Actions actions) {
  const Windows windows(data.features, config.window());
  return {windows.size(), [config, windows, actions = std::move(actions)](std::span<const int64_t> indices) {
            std::vector<Moment> moments;
            for (const int64_t index : indices) {
              const auto [video, step] = windows.place(index);
              moments.push_back({actions[video], step});
            }
            return as_batch(windows(indices), make_targets(config, moments));
          }};
}

Batch as_batch(const Tensor& windows, const Targets& targets) {
  return {{"features", windows},
          {"target_classes", targets.classes},
          {"target_regression", targets.regression},
          {"target_snippet", targets.snippet}};
}

Targets targets_in(const Batch& batch) {
  return {batch.at("target_classes"), batch.at("target_regression"), batch.at("target_snippet")};
}

}  // namespace fg::hat
