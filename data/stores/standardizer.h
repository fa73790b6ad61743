// Features in any units, made fit for one learning rate. For each column:
//   z = (clip(x, low, high) - mean) / deviation
#pragma once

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

}  // namespace fg
