// Whether an input's features are like those of training. The distance of some rows is the mean, over rows
// and columns, of min(z^2, 25), where z = (x - mean) / deviation. For the training rows it is at most 1.
#pragma once

#include <span>

#include "train/run/run_folder.h"

namespace fg {

class Likeness {
 public:
  // What a run stores of its training features. It is nothing for a database, which is too large to read.
  static TensorMap measure(std::span<const Array> features);

  Likeness() = default;  // finds nothing unlike
  Likeness(const RunFolder& run, int64_t width);

  // Follows one input. It is unlike once a stretch of its rows has been too distant.
  void add(std::span<const float> row);
  void finish();
  bool is_unlike() const { return worst_ > limit_; }

  bool is_unlike(const Array& rows) const { return worst_distance(rows) > limit_; }

 private:
  double worst_distance(const Array& rows) const;

  std::vector<double> mean_, deviation_;
  double limit_ = INFINITY, worst_ = 0;
  double sum_ = 0;  // over the rows of the present stretch
  int64_t rows_ = 0;
};

void warn_of_unlike_features(const std::string& inputs);

}  // namespace fg
