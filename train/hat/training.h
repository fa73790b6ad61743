// Training HAT from files to a run folder:
// first the network, then, with that frozen, the suppression network.
#pragma once

#include "train/run/request.h"

namespace fg::hat {

// Checks all its input before it writes anything.
TrainingOutcome train(const TrainingRequest& request);

}  // namespace fg::hat
