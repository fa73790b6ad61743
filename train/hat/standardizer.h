// Training on z = (x - mean) / deviation makes one learning rate suit features of any scale.
// The first layer is linear, so the finished network can absorb that and read x itself:
//   W z + b = (W / deviation) x + (b - (W / deviation) mean)
// Stored weights always read x, as the published model's do.
#pragma once

#include "data/stores/features.h"
#include "models/hat/network.h"

namespace fg::hat {

class Standardizer {
 public:
  Standardizer() = default;  // changes nothing
  Standardizer(const ColumnStatistics& statistics, Options options);

  Tensor operator()(const Tensor& x) const { return mean_.defined() ? (x - mean_) / deviation_ : x; }

  // The results share all other weights with `network`.
  Network reading_raw(Network network) const;
  Network reading_standardized(Network network) const;

 private:
  Tensor mean_, deviation_;
};

}  // namespace fg::hat
