#include "train/hat/standardizer.h"

namespace fg::hat {
namespace {

// The network that gives for x what `network` gives for scale * x + shift.
Network absorbing(Network network, const Tensor& scale, const Tensor& shift) {
  const NoGrad no_grad;
  int64_t first = 0;
  for (Linear* half : {&network.reduce_rgb, &network.reduce_flow}) {
    const int64_t width = half->weight.size(1);
    half->bias = parameter(linear(slice(shift, 0, first, width), half->weight, half->bias));
    half->weight = parameter(half->weight * slice(scale, 0, first, width));
    first += width;
  }
  return network;
}

}  // namespace

Standardizer::Standardizer(const ColumnStatistics& statistics, Options options)
    : mean_(statistics.mean.to(options)), deviation_(statistics.deviation.to(options)) {}

Network Standardizer::reading_raw(Network network) const {
  return mean_.defined() ? absorbing(std::move(network), 1 / deviation_, -mean_ / deviation_) : network;
}

Network Standardizer::reading_standardized(Network network) const {
  return mean_.defined() ? absorbing(std::move(network), deviation_, mean_) : network;
}

}  // namespace fg::hat
