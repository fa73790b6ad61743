// HAT on the windows of one video, one after another, with fixed weights and no dropout. It gives what
// Network gives, but for rounding, and does once what neighbouring windows share:
//
// - A step is reduced once, not once for each of the H + S windows that hold it.
// - The compressor's keys and values are linear in a step f and its position P:
//   W (f + P) + b = W f + (W P + b). So W f is kept for each step, and the bracket for each position.
// - The past lags the present by S steps, so coming windows' pasts can be compressed early and in one batch,
//   which reads the compressor's weights once for all of them.
#pragma once

#include "models/hat/network.h"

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
  Tensor next_compressed(const Tensor& steps, int64_t count);
  Tensor compress(const Tensor& newest);

  Network network_;
  int64_t ahead_;
  Tensor reduced_;                   // [H + S - 1, D]: the latest steps
  std::vector<Tensor> by_step_;      // [H - 1, 2 D] for each layer: W f of the last steps compressed
  std::vector<Tensor> by_position_;  // [1, H, 2 D] for each layer: W P + b
  Tensor ready_;                     // [r, K, D]: the compressed pasts of the next r windows
};

}  // namespace fg::hat
