// HAT trains on standardised features, z = (x - mean) / deviation. Its first layer is linear, so the finished
// network can absorb that and read x itself, as the published model does:
//   W z + b = (W / deviation) x + (b - (W / deviation) mean)
// Two things stay outside the weights. Clipping is not linear. And if a mean is far from zero, as a Unix time
// is, the two terms on the right are huge, and in float32 their difference is noise.
#pragma once

#include "data/stores/standardizer.h"
#include "models/hat/network.h"

namespace fg::hat {

// What must still be done to x when a network has absorbed the rest of `standardizer`.
Standardizer unfolded_part(const Standardizer& standardizer);

// `network` reads from(x). The result gives the same for to(x), and shares all but its first layer.
Network refolded(Network network, const Standardizer& from, const Standardizer& to);

}  // namespace fg::hat
