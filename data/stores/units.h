// A model that standardises its features knows the limits of each column. Features in other units would be
// clipped to those limits, or shrink to nothing between them, and the model would still give an answer.
#pragma once

#include "data/stores/standardizer.h"

namespace fg {

// Compares rows with the limits. If the standardizer has none, all rows pass.
class UnitCheck {
 public:
  explicit UnitCheck(const Standardizer& trained);

  void add(std::span<const float> row);
  void add(const Array& rows);

  // Each throws InputError, which starts with `place`. A quiet start is no fault, so only the first suits an
  // input that has not ended.
  void require_within_limits(const std::string& place) const;
  void require_same_units(const std::string& place) const;

  // The largest value so far, as a share of its column's limit. It is 0 if that tells nothing.
  double reach() const;

 private:
  struct Column {
    double excess_of(double x) const;

    double low, high;
    double last = 0, largest = 0;
    int64_t changes = 0, outside = 0, far_outside = 0;
    double example = 0;  // of a value outside
  };

  std::vector<Column> columns_;
};

// For the labelled videos of a subset. Throws one InputError with all faults.
void require_trained_units(const Standardizer& trained, std::span<const Array> features,
                           std::span<const Video> videos);

}  // namespace fg
