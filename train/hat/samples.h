// The annotations in HAT's terms, and the windows and targets that it trains on.
#pragma once

#include "models/hat/targets.h"
#include "train/inputs/dataset.h"

namespace fg::hat {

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
