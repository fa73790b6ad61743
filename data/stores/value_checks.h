// Values that cannot be a video's features. Each check throws InputError, which starts with `place`.
#pragma once

#include "data/array.h"
#include "data/labels/annotations.h"

namespace fg {

void require_finite(const Array& features, const std::string& place);

// Rows that never change cannot show where an action starts. They are what a failed extractor leaves.
void require_change(const Array& features, const Video& video, const std::string& place);

// A video in other units than the rest, such as pixels among fractions, would flatten them or be flattened.
void require_same_units(const std::vector<Array>& features, const std::vector<std::string>& places);

// The columns that rise evenly from each row to the next, in every video. Frame numbers and times are no
// features: a model would learn from them when things happen in the training videos, not what they look like.
std::vector<int64_t> counting_columns(const std::vector<Array>& videos);

// `columns` are in order.
Array without_columns(const Array& matrix, const std::vector<int64_t>& columns);

}  // namespace fg
