// Whether an input's features are like those of training. A stretch of rows is summed up by each column's
// mean and the logarithm of its spread. Its distance is the mean z^2 of those numbers, where z compares each
// with the same number in the stretches of training.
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
  // The mean and the deviation of some vectors, by Welford's method.
  struct Moments {
    void add(const std::vector<double>& x);
    std::vector<double> deviation(double least = 0) const;

    std::vector<double> mean, squares;
    double count = 0;
  };

  explicit Likeness(const TensorMap& usual);

  std::vector<double> standardized(std::span<const float> row) const;
  static std::vector<double> summary_of(const Moments& stretch);
  void end_stretch();
  double worst_distance(const Array& rows) const;

  std::vector<double> mean_, deviation_;                  // of the training rows, [F]
  std::vector<double> summary_mean_, summary_deviation_;  // of the training stretches, [2 F]
  double usual_rows_ = 1, limit_ = INFINITY;

  Moments stretch_;
  bool has_judged_ = false;
  double worst_ = 0;
};

void warn_of_unlike_features(const std::string& inputs);

}  // namespace fg
