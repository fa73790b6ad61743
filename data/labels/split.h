// Subsets for annotations that have none.
// They are drawn by group, so that no person or video is on both sides.
#pragma once

#include "data/labels/annotations.h"

namespace fg {

using Split = std::map<std::string, std::string>;  // the subset of each video that was given one

// Names about `share` of the groups among `videos` as `subset`: at least one group, and never all.
// A group with a video named in `seen` is drawn only when no other is left.
Split draw_subset(const std::vector<Video>& videos, double share, const std::string& subset, uint64_t seed,
                  const std::set<std::string>& seen = {});

}  // namespace fg
