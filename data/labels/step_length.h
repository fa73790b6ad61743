// How long a row of features lasts, and how long a clip it covers. No such file says, so both follow from
// the durations:  duration = (rows - 1) step + window + less than a step that filled no row.
#pragma once

#include <optional>
#include <vector>

#include "data/labels/clock.h"

namespace fg {

struct Length {
  double rows, seconds;  // of one video
};

// What is known of a clock already.
struct KnownClock {
  std::optional<double> step, window;
};

// The clock that fits the most of these videos, of which there must be one at least.
Clock fit_clock(std::vector<Length> videos, const KnownClock& known);

// For each video, whether its last row ends within a few rows of its duration.
std::vector<bool> fitting(const std::vector<Length>& videos, const Clock& clock);

double median_step(const std::vector<Length>& videos);  // of seconds / rows

// Whether as many frames as it has rows would fill the video at a rate that cameras and tools use.
bool has_usual_frame_rate(const Length& video);

}  // namespace fg
