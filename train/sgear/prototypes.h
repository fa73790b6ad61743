// Where the visual prototypes [K, width] start from.
#pragma once

#include "train/sgear/plan.h"

namespace fg::sgear {

// The mean of the vectors of each class. A class with none takes the mean of the classes that share its verb
// or its noun, or failing that of all.
class ClassMeans {
 public:
  ClassMeans(const std::vector<ActionClass>& classes, int64_t width);
  void add(int64_t label, const float* vector);
  Tensor means() const;

 private:
  const std::vector<ActionClass>& classes_;
  int64_t width_;
  std::vector<double> sums_, counts_;
};

// Of the rows of features under the training segments.
Tensor mean_features(const Plan& plan, const Standardizer& standardizer);

// From a recognition run, its mixed prediction for the first 20 training clips of each class. From any other
// run, its own prototypes.
Tensor visual_prototypes(const RunFolder& run, const Plan& plan, Device device);

}  // namespace fg::sgear
