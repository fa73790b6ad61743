#include "train/sgear/prototypes.h"

#include <iostream>

#include "train/sgear/predictor.h"

namespace fg::sgear {

ClassMeans::ClassMeans(const std::vector<ActionClass>& classes, int64_t width)
    : classes_(classes), width_(width), sums_(classes.size() * width), counts_(classes.size()) {}

void ClassMeans::add(int64_t label, const float* vector) {
  counts_[label] += 1;
  for (int64_t j = 0; j < width_; ++j) sums_[label * width_ + j] += vector[j];
}

Tensor ClassMeans::means() const {
  const auto count = std::ssize(classes_);
  std::vector<double> means(sums_.size());
  for (int64_t k = 0; k < count; ++k) {
    std::vector<int64_t> all, related;
    for (int64_t other = 0; other < count && counts_[k] == 0; ++other) {
      if (counts_[other] == 0) continue;
      all.push_back(other);
      if (classes_[other].verb == classes_[k].verb || classes_[other].noun == classes_[k].noun) {
        related.push_back(other);
      }
    }
    const std::vector<int64_t> sources = counts_[k] > 0 ? std::vector{k} : related.empty() ? all : related;
    for (const int64_t source : sources) {
      for (int64_t j = 0; j < width_; ++j) {
        means[k * width_ + j] +=
            sums_[source * width_ + j] / counts_[source] / static_cast<double>(sources.size());
      }
    }
  }
  return from_values({count, width_}, means);
}

// A segment has the rows whose middle it covers, and at least one.
Tensor mean_features(const Plan& plan, const Standardizer& standardizer) {
  const ClassNumbers classes(plan.config.classes);
  std::vector<float> values(plan.config.settings.config.feature_dim);
  ClassMeans means(plan.config.classes, std::ssize(values));
  for (const Track& track : plan.train) {
    const auto row_at = [&](double seconds) {
      return std::llround(std::clamp(track.frames_at(seconds), 0.0, static_cast<double>(track.frames)));
    };
    for (const Segment& segment : track.video.segments) {
      const int64_t first = std::min<int64_t>(row_at(segment.start), track.frames - 1),
                    end = std::max<int64_t>(row_at(segment.end), first + 1);
      for (int64_t row = first; row < end && !segment.label.empty(); ++row) {
        if (plan.media.features[track.source].look_back(row) < 0) continue;
        plan.media.features[track.source].read_row(row, values.data());
        standardizer.clip(values);
        means.add(classes[segment.label], values.data());
      }
    }
  }
  return means.means();
}

Tensor visual_prototypes(const RunFolder& run, const Plan& plan, Device device) {
  constexpr int kClipsOfAClass = 20;
  TrainedModel model = TrainedModel::load(run, RunConfig::read(run), device);
  RunSettings& settings = model.config.settings;
  if (!settings.recognizes()) {
    require_same_classes(model.config.classes, run.path(), plan.config.classes, plan.config.data.annotations);
    return model.network.prototypes.detach().to(Options{});
  }

  std::cerr << "Making the visual prototypes with " << run.path().string() << '\n';
  if (settings.config.path == plan.config.settings.config.path) model.config.data = plan.config.data;
  const OpenSubset data(model, plan.subsets.annotations, plan.config.settings.train_subset, device);
  std::map<int64_t, int> taken;
  std::vector<Clip> clips;
  for (const Clip& clip : cut_clips(data.media.tracks, ClassNumbers(plan.config.classes), settings)) {
    if (clip.label >= 0 && ++taken[clip.label] <= kClipsOfAClass) clips.push_back(clip);
  }
  const Tensor mixed = data.predictor.run(clips, 1, [](const Output& out) { return out.mixed; });
  ClassMeans means(plan.config.classes, mixed.size(1));
  for (int64_t i = 0; i < std::ssize(clips); ++i) {
    means.add(clips[i].label, mixed.data<float>() + i * mixed.size(1));
  }
  return means.means();
}

}  // namespace fg::sgear
