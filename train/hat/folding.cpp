#include "train/hat/training.h"

#include <cmath>

namespace fg::hat {

Standardizer unfolded_part(const Standardizer& standardizer) {
  if (!standardizer.low.defined()) return {};
  std::vector<double> means = standardizer.mean.values();
  const std::vector<double> deviations = standardizer.deviation.values();
  for (size_t j = 0; j < means.size(); ++j) {
    if (std::abs(means[j]) <= kFarFromZero * deviations[j]) means[j] = 0;
  }
  const Shape shape = standardizer.mean.shape();
  return {from_values(shape, means), ones(shape), standardizer.low, standardizer.high};
}

// from(x) = scale * to(x) + shift
Network refolded(Network network, const Standardizer& from, const Standardizer& to) {
  if (!from.defined() && !to.defined()) return network;
  const NoGrad no_grad;
  const Standardizer identity{zeros({network.config.feat_dim}), ones({network.config.feat_dim})};
  const Standardizer &before = from.defined() ? from : identity, &after = to.defined() ? to : identity;
  const Tensor scale = (after.deviation / before.deviation).to(network.options());
  const Tensor shift = ((after.mean - before.mean) / before.deviation).to(network.options());

  int64_t first = 0;
  for (Linear* half : {&network.reduce_rgb, &network.reduce_flow}) {
    const int64_t width = half->weight.size(1);
    half->bias = parameter(linear(slice(shift, 0, first, width), half->weight, half->bias));
    half->weight = parameter(half->weight * slice(scale, 0, first, width));
    first += width;
  }
  return network;
}

}  // namespace fg::hat
