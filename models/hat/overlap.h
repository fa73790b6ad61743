#pragma once

#include <algorithm>

#include "models/hat/config.h"

namespace fg::hat {

struct Interval {
  double start, end;
};

// Intersection over hull, for labels and suppression; negative when the two are apart.
// The released code keeps the hull from falling below 1, so there the unit of time matters.
inline double overlap(const Config& config, Interval a, Interval b) {
  const double hull = std::max(a.end, b.end) - std::min(a.start, b.start);
  const double intersection = std::min(a.end, b.end) - std::max(a.start, b.start);
  return intersection / std::max(hull, config.released() ? 1.0 : 1e-300);
}

}  // namespace fg::hat
