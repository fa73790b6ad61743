#include "train/sgear/training.h"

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
Tensor mean_features(const Dataset& media, std::span<const Track> tracks,
                     const std::vector<ActionClass>& classes, const Standardizer& standardizer) {
  const ClassNumbers numbers(classes);
  std::vector<float> values(media.features[0].cols());
  ClassMeans means(classes, std::ssize(values));
  for (const Track& track : tracks) {
    const auto row_at = [&](double seconds) {
      return std::llround(std::clamp(track.clock.steps_at(seconds), 0.0, static_cast<double>(track.frames)));
    };
    for (const Segment& segment : track.video.segments) {
      const int64_t first = std::min<int64_t>(row_at(segment.start), track.frames - 1),
                    end = std::max<int64_t>(row_at(segment.end), first + 1);
      for (int64_t row = first; row < end && !segment.label.empty(); ++row) {
        if (media.features[track.source].look_back(row) < 0) continue;
        media.features[track.source].read_row(row, values.data());
        standardizer.clip(values);
        means.add(numbers[segment.label], values.data());
      }
    }
  }
  return means.means();
}

}  // namespace fg::sgear
