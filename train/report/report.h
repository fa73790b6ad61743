// One HTML page that needs no network. It embeds its data, and links to the videos.
#pragma once

#include "train/inputs/subsets.h"

namespace fg {

// `asked` is a subset, or empty for the run's test subset.
// `moved` overrides where the run's data are. For a model of features, its videos are only for playing.
void write_report(const RunFolder& run, const DataPlaces& moved, const std::string& asked, const Path& out,
                  Device device);

}  // namespace fg
