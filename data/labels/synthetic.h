// A made-up data set, for the demo and the tests.
#pragma once

#include "data/files.h"

namespace fg {

struct SyntheticOptions {
  uint64_t seed = 0;
  int64_t train_videos = 12, test_videos = 3;
  int64_t steps = 200, width = 32;  // of the shortest video, at two steps a second
};

// Writes annotations.json and features/ under `folder`. Each of four actions moves the features from one
// random pattern to another as it unfolds, under noise of the same size.
// Nine times in ten they come in one order.
void write_synthetic_videos(const Path& folder, const SyntheticOptions& options = {});

}  // namespace fg
