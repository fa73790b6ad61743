#include "train/hat/training.h"

#include "autograd/ops.h"
#include "data/windows.h"
#include "engine/random.h"

namespace fg::hat {

Actions actions_in(const Dataset& data, const std::vector<std::string>& classes, Oddities& oddities) {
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
  return actions;
}

Actions training_actions(const Dataset& data, const std::vector<std::string>& classes,
                         const Path& annotations) {
  Oddities oddities;
  Actions actions = actions_in(data, classes, oddities);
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

// The window that ends at `step`, from a video that plays `speed` times as fast.
void read_at_speed(const Array& features, int64_t step, double speed, int64_t length, float* to) {
  for (int64_t back = length - 1; back >= 0; --back, to += features.cols()) {
    const int64_t row = step - std::llround(static_cast<double>(back) * speed);
    if (row < 0) {
      std::fill_n(to, features.cols(), 0);
    } else {
      features.read_row(row, to);
    }
  }
}

// The actions of that video.
std::vector<Action> at_speed(std::vector<Action> actions, int64_t step, double speed) {
  if (speed == 1) return actions;
  const auto now = static_cast<double>(step);
  for (Action& action : actions) {
    action.time = {now + (action.time.start - now) / speed, now + (action.time.end - now) / speed};
  }
  return actions;
}

}  // namespace

Samples training_samples(const RunSettings& settings, const Dataset& data, const Actions& actions) {
  const Config& config = settings.config;
  const auto reach = static_cast<double>(std::max(config.window(), config.anchors.back()));
  const int64_t stretch = std::llround(reach * settings.time_stretch);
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

  // Ours: each window plays at a random speed, and a random share of another window is mixed into it.
  const auto batch = [&settings, &data, windows, steps, stretch,
                      near = std::move(near)](std::span<const int64_t> samples) {
    const int64_t size = std::ssize(samples), length = settings.config.window();
    const Tensor draws = uniform({size, 3});
    Tensor rows({size, length, data.features[0].cols()}, {});
    Actions nearby(size);
    std::vector<Moment> moments;
    std::vector<int64_t> others;
    for (int64_t i = 0; i < size; ++i) {
      const float* draw = draws.data<float>() + 3 * i;
      const auto [video, step] = windows.place(steps[samples[i]]);
      const double speed = std::pow(settings.time_stretch, 2 * draw[0] - 1);
      read_at_speed(data.features[video], step, speed, length,
                    rows.mutable_data<float>() + i * rows.stride(0));
      nearby[i] = at_speed(near[video][step / stretch], step, speed);
      moments.push_back({nearby[i], step});
      others.push_back(steps[std::llround(draw[1] * static_cast<double>(steps.size() - 1))]);
    }
    if (settings.feature_mix > 0) {
      const Tensor share = settings.feature_mix * unsqueeze(slice(draws, 1, 2, 1), 1);  // [B, 1, 1]
      rows = rows + share * (windows(others) - rows);
    }
    return as_batch(rows, make_targets(settings.config, moments));
  };
  return {std::ssize(steps), batch};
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
