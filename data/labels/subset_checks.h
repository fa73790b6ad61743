// What must hold of a file's own subsets before any of them is trained on or scored.
#pragma once

#include "data/faults.h"
#include "data/labels/annotations.h"

namespace fg {

bool has_subsets(const Annotations& annotations);

// The file's own spelling of the subset that `name` chooses, or `name` if it chooses none.
std::string subset_spelling(const Annotations& annotations, const std::string& name);

// Adds a fault for videos with no subset, for each subset that looks like a slip for one `in_use`, and for a
// group that is in two subsets.
void check_subsets(const Annotations& annotations, const std::vector<std::string>& in_use, Faults& faults);

// Adds a fault for each segment that ends before it starts. No model can learn or find such a one.
void check_order_of_times(const std::vector<Video>& videos, const Path& file, Faults& faults);

}  // namespace fg
