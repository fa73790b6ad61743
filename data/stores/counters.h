// A column of frame numbers or times is no feature. A model would learn from it when things happen in the
// training videos, and not what they look like.
#pragma once

#include "data/array.h"

namespace fg {

// The columns that rise evenly from each row to the next, in every video.
std::vector<int64_t> counting_columns(const std::vector<Array>& videos);

// `columns` are in order.
Array without_columns(const Array& matrix, const std::vector<int64_t>& columns);

}  // namespace fg
