// Training S-GEAR from files to a run folder.
#pragma once

#include "train/run/request.h"

namespace fg::sgear {

// Checks all its input before it writes anything.
TrainingOutcome train(const TrainingRequest& request);

}  // namespace fg::sgear
