// Settings that follow from the training data. docs/hat.md states the rules.
#pragma once

#include "train/hat/hat_settings.h"
#include "train/hat/samples.h"

namespace fg::hat {

// Sets what the user has not: anchors, window, sizes and schedule.
void derive_settings(const Actions& actions, int64_t steps, RunSettings& settings);

// Warns if many actions are too long or too short for any anchor.
void warn_of_poor_anchors(const Actions& actions, const Config& config);

}  // namespace fg::hat
