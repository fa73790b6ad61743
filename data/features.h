// Features: for each video a matrix [steps, width], mapped from its file.
#pragma once

#include "data/annotations.h"
#include "data/array.h"

namespace fg {

inline constexpr double kMaxFeature = 1e15;  // its square must fit in float32

// Opens <folder>/<video>.npy for each video and checks every value. Throws one InputError with all faults.
// Files may be [width, steps]: the width is the axis that is `expected_width` (if not 0) or equal in all
// files.
std::vector<Array> open_features(const Path& folder, const std::vector<Video>& videos,
                                 int64_t expected_width = 0);

// Of each column over all rows: [width] each. A column that hardly varies must not be blown up, so no
// deviation is under a tenth of the median one.
struct ColumnStatistics {
  Tensor mean, deviation;
};
ColumnStatistics column_statistics(const std::vector<Array>& features);

}  // namespace fg
