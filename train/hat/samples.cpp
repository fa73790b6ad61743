#include "train/hat/training.h"

#include "data/windows.h"

namespace fg::hat {

Actions training_actions(const Dataset& data, const std::vector<std::string>& classes,
                         const Path& annotations) {
  std::map<std::string, std::vector<std::string>> oddities;
  Actions actions(data.videos.size());
  for (size_t i = 0; i < data.videos.size(); ++i) {
    const Video& video = data.videos[i];
    const double duration = video.duration.value();
    const Clock& clock = video.clock;
    std::set<std::tuple<double, double, std::string>> seen;
    for (size_t j = 0; j < video.segments.size(); ++j) {
      const auto& [start, end, label, id] = video.segments[j];
      const std::string place = text(in_quotes(video.name), " at ", start, " s");
      if (label.empty()) continue;
      if (!seen.emplace(start, end, label).second) {
        oddities["repeated, trained on once"].push_back(place);
      } else if (end <= start) {
        oddities["with no length, not trained on"].push_back(place);
      } else if (start >= duration || end <= 0) {
        oddities["outside the video, not trained on"].push_back(place);
      } else {
        if (start < 0 || end > duration + clock.step) {
          oddities["partly outside the video, kept whole"].push_back(place);
        }
        actions[i].push_back({{clock.steps_at(start), clock.steps_at(end)},
                              std::lower_bound(classes.begin(), classes.end(), label) - classes.begin()});
      }
    }
  }
  for (const auto& [kind, places] : oddities) {
    warn(counted(std::ssize(places), "segment"), ' ', kind, ": ", some_of(places));
  }

  if (std::all_of(actions.begin(), actions.end(), [](const auto& of_video) { return of_video.empty(); })) {
    throw InputError(
        annotations, ": subset ", in_quotes(data.videos[0].subset),
        " has no segment to train on. Segments are [start, end] in seconds, within the video's duration.");
  }
  return actions;
}

namespace {

// For each `stretch` of a video's steps, the actions that its windows can touch, in their order. So the
// targets of a step cost the same in a video of any length.
Actions by_stretch(const std::vector<Action>& actions, int64_t steps, int64_t stretch) {
  Actions near(steps / stretch + 1);
  const auto stretch_at = [&](double step) {
    return static_cast<int64_t>(std::clamp(step, 0.0, static_cast<double>(steps))) / stretch;
  };
  for (const Action& action : actions) {
    for (int64_t i = stretch_at(action.time.start - 2);
         i <= stretch_at(action.time.end + 2 + static_cast<double>(stretch)); ++i) {
      near[i].push_back(action);
    }
  }
  return near;
}

}  // namespace

Samples training_samples(const Config& config, const Dataset& data, const Actions& actions) {
  const int64_t stretch = std::max(config.window(), config.anchors.back());
  std::vector<Actions> near;
  for (size_t i = 0; i < actions.size(); ++i) {
    near.push_back(by_stretch(actions[i], data.features[i].rows(), stretch));
  }
  const Windows windows(data.features, config.window());
  std::vector<int64_t> steps;  // counted through all videos
  for (int64_t index = 0; index < windows.size(); ++index) {
    const auto [video, step] = windows.place(index);
    if (data.is_labelled(video, step)) steps.push_back(index);
  }
  if (steps.empty()) throw InputError("the labelled parts of the training videos hold no step");
  return {std::ssize(steps),
          [config, windows, steps, stretch, near = std::move(near)](std::span<const int64_t> samples) {
            std::vector<int64_t> indices;
            for (const int64_t sample : samples) indices.push_back(steps[sample]);
            std::vector<Moment> moments;
            for (const int64_t index : indices) {
              const auto [video, step] = windows.place(index);
              moments.push_back({near[video][step / stretch], step});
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
