// The model that training starts from:
// random, then filled from the backbone, an earlier run and the prototypes.
#pragma once

#include "train/sgear/plan.h"

namespace fg::sgear {

TrainedModel starting_model(const Plan& plan, Device device);

}  // namespace fg::sgear
