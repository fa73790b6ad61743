// When each row of a video's features is known. Row i, from 0, covers [i step, i step + window] seconds, and
// counts from the end of that: for a model, it is the step [i, i + 1) that ends there.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

namespace fg {

struct Clock {
  // A `window` of 0 is one step.
  static Clock every(double step, double window = 0) {
    return {step, 1 / step, window > 0 ? window - step : 0};
  }

  // The last row ends with the video, as much published code has it.
  static Clock stretched(int64_t rows, double duration, double window = 0) {
    const auto count = static_cast<double>(rows);
    if (window > 0 && window < duration && rows > 1) return every((duration - window) / (count - 1), window);
    return {duration / count, count / duration};
  }

  double seconds_at(double steps) const { return steps * step + delay; }
  double steps_at(double seconds) const { return (seconds - delay) * rate; }
  double window() const { return delay != 0 ? step + delay : 0; }

  double step = 0, rate = 0;  // seconds a row, and rows a second
  double delay = 0;           // by how much the window outlasts a step
};

// A computed time as it is reported, to the microsecond: 3 * 0.8 is 2.4, and not 2.4000000000000004.
inline double rounded_seconds(double seconds) { return std::round(seconds * 1e6) / 1e6 + 0.0; }  // never -0

struct Length {
  double rows, seconds;  // of one video
};

// What is known of a clock already.
struct KnownClock {
  std::optional<double> step, window;
};

// The clock that fits the most of these videos, of which there must be one at least. No file of features says
// what it is, so it follows from  duration = (rows - 1) step + window + less than a step that filled no row.
Clock fit_clock(std::vector<Length> videos, const KnownClock& known);

// For each video, whether its last row ends within a few rows of its duration.
std::vector<bool> fitting(const std::vector<Length>& videos, const Clock& clock);

double median_step(const std::vector<Length>& videos);  // of seconds / rows

// Whether as many frames as it has rows would fill the video at a rate that cameras and tools use.
bool has_usual_frame_rate(const Length& video);

}  // namespace fg
