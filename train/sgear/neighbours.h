// The paper's measure of semantics: do the classes that look alike also read alike?
#pragma once

#include "train/sgear/run.h"

namespace fg::sgear {

// The object that `neighbours` prints, with at most `count` for each class. `language` may be undefined.
Json compare_neighbours(const TrainedModel& model, const Tensor& language, int64_t count);

}  // namespace fg::sgear
