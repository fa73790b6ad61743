// What must hold of a file's own subsets, and how subsets are drawn for a file that has none.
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

using Split = std::map<std::string, std::string>;  // the subset of each video that was given one

// Names about `share` of the groups among `videos` as `subset`: at least one, and never all. So no person or
// video is on both sides. A group with a video named in `seen` is drawn only when no other is left.
Split draw_subset(const std::vector<Video>& videos, double share, const std::string& subset, uint64_t seed,
                  const std::set<std::string>& seen = {});

}  // namespace fg
