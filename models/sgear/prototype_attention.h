// Prototype Attention (PA): each frame stands in for itself with the class prototypes nearest to it, and a
// learned Temporal Order Encoding (TOE) weighs those by how far apart their frames are.
#pragma once

#include "models/sgear/config.h"

namespace fg::sgear {

struct PrototypeAttention : Module {
  using Result = std::pair<Tensor, Tensor>;  // the output [B, T, d], and the prototype in each slot [B, T k]

  explicit PrototypeAttention(const Config& config);
  Result operator()(const Tensor& cls, const Tensor& context, const Tensor& prototypes) const;
  void list(Members& members) override;

  Config config;
  Tensor gate;
  Tensor order_weights;  // paper: [2T - 1]; released: [H, T]
  std::optional<Linear> proj;

 private:
  Result as_in_paper(const Tensor& cls, const Tensor& prototypes) const;
  Result as_released(const Tensor& cls, const Tensor& context, const Tensor& prototypes) const;
};

}  // namespace fg::sgear
