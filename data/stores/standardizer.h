// Features in any units, made fit for one learning rate. For each column:
//   z = (clip(x, low, high) - mean) / deviation
#pragma once

#include <span>

#include "data/array.h"
#include "data/labels/annotations.h"

namespace fg {

// In deviations. Subtracting a mean any larger than this in float32 cancels too many digits.
inline constexpr double kFarFromZero = 16;

struct Standardizer {
  TensorMap tensors() const;                       // as a run stores them
  bool defined() const { return mean.defined(); }  // if not, it changes nothing

  Tensor operator()(const Tensor& x) const;  // [..., width], float32 on the CPU
  void clip(std::span<float> row) const;

  Tensor mean = {}, deviation = {};  // [width] each
  Tensor low = {}, high = {};        // likewise; the runs of foregrad 0.1.0 have none
};

// From the training videos. A few wild values, such as a tracker's -9999, are clipped and do not flatten the
// rest, and no column's scale depends on another's. Throws InputError if every column is constant.
Standardizer fit_standardizer(std::span<const Array> features, std::span<const Video> videos);

// The share of the values that `standardizer` would clip.
double share_clipped(const Standardizer& standardizer, std::span<const Array> features);

// As foregrad 0.1.0 made it, and so as its unfinished runs need it: with no clipping, and with no deviation
// under a tenth of the median one.
Standardizer fit_plain_standardizer(std::span<const Array> features);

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
