// The videos of one subset with their features, and their annotations in HAT's terms.
#pragma once

#include "data/stores/features.h"
#include "models/hat/targets.h"
#include "train/run/loop.h"

namespace fg::hat {

struct Dataset {
  Dataset part(size_t first, size_t count) const;
  int64_t steps() const;
  std::vector<int64_t> labelled_steps() const;  // counted through all videos

  std::vector<Video> videos;
  std::vector<Array> features;
};

// Each video's actions in steps, in the order of the file. Those of no length or outside the video are left
// out and repeated ones merged, with a warning. Throws InputError if nothing is left.
using Actions = std::vector<std::vector<Action>>;
Actions training_actions(const Dataset& data, const std::vector<std::string>& classes,
                         const Path& annotations);

// One sample for each labelled step: its window, under "features", and its targets.
Samples training_samples(const Config& config, const Dataset& data, const Actions& actions);

Batch as_batch(const Tensor& windows, const Targets& targets);
Targets targets_in(const Batch& batch);

}  // namespace fg::hat
