// Settings that follow from the data when there is no recipe. docs/sgear.md states the rules.
#pragma once

#include "train/sgear/clips.h"

namespace fg::sgear {

// Sets only what the user, an earlier run or the backbone has not.
void derive_settings(std::span<const Track> training, RunSettings& settings);

}  // namespace fg::sgear
