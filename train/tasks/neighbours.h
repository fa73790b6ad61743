// Do the classes that look alike also read alike?
#pragma once

#include "data/json.h"
#include "engine/tensor.h"

namespace fg {

// The object that `neighbours` prints, with at most `count` for each class.
Json compare_neighbours(const TensorMap& prototypes, const std::vector<std::string>& names, int64_t count);

}  // namespace fg
