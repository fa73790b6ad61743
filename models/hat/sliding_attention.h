// Attention to windows of L steps that move on by one step at a time, with fixed weights and no dropout.
//
// Keys and values are linear in a step f and its position P: W (f + P) + b = W f + (W P + b). So W f is made
// once for each step, and the bracket once for each position.
#pragma once

#include "layers/transformer.h"

namespace fg::hat {

class SlidingAttention {
 public:
  // `positions` is [L, D]. `readers` tokens read each window, or with 0 the window reads itself.
  SlidingAttention(MultiHeadAttention layer, const Tensor& positions, int64_t readers);

  // `steps` begins with the L - 1 steps that come before the next.
  void restart(const Tensor& steps);

  // On the windows that end at each of the next steps [n, D]. The readers x are [n or 1, readers, D].
  Tensor operator()(const Tensor& newest);
  Tensor operator()(const Tensor& x, const Tensor& newest);

 private:
  Tensor project(const Tensor& rows, bool with_bias) const;
  Tensor fold(const Tensor& keys_and_values) const;
  Tensor by_step(const Tensor& newest);
  Tensor read_folded(const Tensor& x, const Tensor& of_steps) const;

  MultiHeadAttention layer_;
  int64_t width_, heads_;
  bool reads_itself_, folds_;
  Tensor by_position_;  // [L, ...]: W P + b
  Tensor latest_;       // [L - 1, ...]: W f of the last steps
};

// `latest` followed by `rows`. `latest` then moves on to the end of that, in place.
Tensor extended(const Tensor& latest, const Tensor& rows);

// Each run of `length` rows, one row apart: a view [runs, length, width].
Tensor runs_of(const Tensor& rows, int64_t length);

}  // namespace fg::hat
