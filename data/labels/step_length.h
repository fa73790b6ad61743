// How long a row of features lasts. No such file says, so it follows from durations.
#pragma once

#include "data/array.h"
#include "data/labels/annotations.h"

namespace fg {

class StepLength {
 public:
  StepLength(std::vector<Video>& videos, const std::vector<Array>& features);

  // The median of duration / rows over the videos that state a duration.
  std::optional<double> implied() const;
  std::optional<double> contradicting(double step_seconds) const;  // that, if most videos deny `step_seconds`

  // Gives rows * step_seconds as the duration of videos that state none, and warns of those that disagree.
  void complete_durations(double step_seconds);

  bool fits(size_t video, double step_seconds) const;

 private:
  std::vector<Video>& videos_;
  std::vector<int64_t> rows_;
};

}  // namespace fg
