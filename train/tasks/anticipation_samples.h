// How much of a video a model may see of a sample: the rows that are over tau_a before its action starts.
#pragma once

#include <algorithm>

#include "data/faults.h"
#include "data/labels/annotations.h"

namespace fg {

// In a video of any length.
inline int64_t rows_before(const Clock& clock, const Segment& segment, double tau_a) {
  constexpr double kRounding = 0.01;          // of a row: annotations give times to a few decimals
  constexpr double kEarliestEnd = 0.99 / 30;  // seconds. The benchmarks drop a window that ends sooner
  const double end = segment.start - tau_a;
  if (end < kEarliestEnd) return 0;
  return static_cast<int64_t>(std::clamp(clock.steps_at(end) + kRounding, 0.0, 1e15));
}

// By how many rows the window ends after the video, beyond a second's grace.
inline double rows_missing(const Clock& clock, int64_t rows, const Segment& segment, double tau_a) {
  return clock.steps_at(segment.start - std::max(tau_a, 0.0) - 1) - static_cast<double>(rows);
}

// In a video of `rows`. With 0 the sample is dropped.
inline int64_t rows_to_observe(const Clock& clock, int64_t rows, const Segment& segment, double tau_a) {
  if (rows_missing(clock, rows, segment, tau_a) > 2) return 0;
  return std::min(rows_before(clock, segment, tau_a), rows);
}

inline InputError nothing_to_observe(const std::string& subset, double tau_a) {
  return InputError("no segment of subset ", in_quotes(subset), " has a frame to observe ", tau_a,
                    " s before it starts. Try a smaller tau_a.");
}

}  // namespace fg
