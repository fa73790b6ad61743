// HAT on the windows of one video, one after another, with fixed weights and no dropout. It gives what
// Network gives, but for rounding, and does once what neighbouring windows share:
//
// - A step is reduced once, not once for each of the H + S windows that hold it.
// - The compressor and the encoder's first layer project it once, too: see sliding_attention.h.
// - Learned tokens are the same in every window, and so is what they make of each other in a first layer.
// - The past lags the present by S steps, so coming windows' pasts can be compressed early and in one batch,
//   which reads the compressor's weights once for all of them.
#pragma once

#include "models/hat/network.h"
#include "models/hat/sliding_attention.h"

namespace fg::hat {

class SlidingNetwork {
 public:
  // With `ahead` 0, each call of one row starts the same kernels on the same state.
  SlidingNetwork(Network network, int64_t ahead);

  // `past` [H + S - 1, F] is what comes before the next row.
  void restart(const Tensor& past);

  // The windows that end at each of the next rows [n, F].
  Output operator()(const Tensor& rows);

 private:
  Tensor encode(const Tensor& present);
  Tensor next_compressed(const Tensor& steps, int64_t count);

  Network network_;
  int64_t ahead_;
  std::optional<SlidingAttention> of_present_;  // in the encoder's first layer
  std::vector<SlidingAttention> of_past_;       // in each of the compressor's layers
  Tensor anchor_tokens_, history_tokens_;       // after their first self-attention
  Tensor reduced_;                              // [H + S - 1, D]: the latest steps
  Tensor ready_;                                // [r, K, D]: the compressed pasts of the next r windows
};

}  // namespace fg::hat
