// S-GEAR's five losses, each a mean over the batch. z is the last prediction, y the coming action, rho the
// visual and lambda the language prototypes, and n1 and n2 scale to unit length.
//
//   sem    | n1(cos(z, rho)) - n1(cos(lambda[y], lambda)) |_1    z relates to the classes as y's words do
//   reg    | n2(z) - n2(rho[y]) |^2                              z is near its own prototype
//   cls    cross-entropy of the coming action
//   past   cross-entropy of each observed frame; one with no label adds 0 and still counts
//   feat   mean of (z_t - fused_{t+1})^2
#pragma once

#include "layers/loss_term.h"
#include "models/sgear/network.h"

namespace fg::sgear {

std::vector<LossTerm> loss_terms(const Config& config, int64_t clips);

// labels [B] and past_labels [B, T] are class numbers on the CPU; a past label may be -1, for none.
// Without `language`, sem is 0.
std::vector<Tensor> loss_sums(const Network& network, const Output& out, const Tensor& labels,
                              const Tensor& past_labels, const Tensor& language);

}  // namespace fg::sgear
