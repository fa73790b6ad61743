// The Temporal Context Aggregator (TCA): attention within each frame, on keys and values that carry the
// earlier frames' along.
#pragma once

#include "models/sgear/config.h"

namespace fg::sgear {

struct ContextAttention : SelfAttention {
  explicit ContextAttention(const Config& config);
  Tensor operator()(const Tensor& x) const;  // [B, T, N, d]
  void list(Members& members) override;

  bool released;
  Tensor carry;   // paper: alpha [T - 1]; released: w [T]
  Tensor unused;  // in the authors' checkpoints, and never read

 private:
  Tensor as_in_paper(const Tensor& q, const Tensor& k, const Tensor& v) const;
  Tensor as_released(const Tensor& q, const Tensor& k, const Tensor& v) const;
};

}  // namespace fg::sgear
