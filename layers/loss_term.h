#pragma once

#include <string>

namespace fg {

// A training loss is the sum over its terms of weight * sum / count. The count follows from the targets
// alone, and the sums and counts of the parts of a batch add up.
// So a batch can be split and give the same update.
struct LossTerm {
  std::string name;
  double weight, count;
};

}  // namespace fg
