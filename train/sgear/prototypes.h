// Where the visual prototypes [K, width] start from.
#pragma once

#include "data/stores/standardizer.h"
#include "train/sgear/media.h"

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

// Of the rows of features under the segments of `tracks`.
Tensor mean_features(const Media& media, std::span<const Track> tracks,
                     const std::vector<ActionClass>& classes, const Standardizer& standardizer);

}  // namespace fg::sgear
