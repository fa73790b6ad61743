#include "data/labels/step_length.h"

#include <cmath>

#include "data/faults.h"

namespace fg {

StepLength::StepLength(std::vector<Video>& videos, const std::vector<Array>& features) : videos_(videos) {
  for (const Array& video : features) rows_.push_back(video.rows());
}

// Frame rates vary a little within a data set, and an extractor may drop a few rows at the ends.
bool StepLength::fits(size_t video, double step_seconds) const {
  const auto rows = static_cast<double>(rows_[video]);
  return std::abs(videos_[video].duration.value() / step_seconds - rows) <= 0.25 * rows + 2;
}

std::optional<double> StepLength::implied() const {
  std::vector<double> steps;
  for (size_t i = 0; i < videos_.size(); ++i) {
    if (const auto duration = videos_[i].duration) steps.push_back(*duration / static_cast<double>(rows_[i]));
  }
  std::sort(steps.begin(), steps.end());
  return steps.empty() ? std::nullopt : std::optional(steps[steps.size() / 2]);
}

std::optional<double> StepLength::contradicting(double step_seconds) const {
  int64_t votes = 0;
  for (size_t i = 0; i < videos_.size(); ++i) {
    if (videos_[i].duration) votes += fits(i, step_seconds) ? 1 : -1;
  }
  return votes < 0 && std::abs(implied().value_or(0) / step_seconds - 1) > 0.1 ? implied() : std::nullopt;
}

void StepLength::complete_durations(double step_seconds) {
  std::vector<std::string> absent, at_odds;
  for (size_t i = 0; i < videos_.size(); ++i) {
    Video& video = videos_[i];
    if (!video.duration) {
      absent.push_back(in_quotes(video.name));
      video.duration = static_cast<double>(rows_[i]) * step_seconds;
    } else if (!fits(i, step_seconds)) {
      at_odds.push_back(text(in_quotes(video.name), " (", rows_[i], " rows for ", *video.duration, " s)"));
    }
  }
  if (!absent.empty() && absent.size() < videos_.size()) {
    warn(text("no duration for ", counted(std::ssize(absent), "video"), ", so a row counts as ", step_seconds,
              " s: ", some_of(absent)));
  }
  if (!at_odds.empty()) {
    warn(text("a row is ", step_seconds, " s in most videos, but not in ", at_odds.size(),
              ". Their rows are spread over their durations; check both: ", some_of(at_odds)));
  }
}

}  // namespace fg
