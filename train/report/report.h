// One HTML page that needs no network. It embeds its data, and links to the videos.
#pragma once

#include "train/inputs/subsets.h"

namespace fg {

// `moved` overrides where the run's data are. For a model of features, its videos are only for playing.
void write_report(const RunFolder& run, const DataPlaces& moved, const std::string& subset, const Path& out,
                  Device device);

}  // namespace fg
