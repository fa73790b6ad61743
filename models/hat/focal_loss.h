// HAT's adaptive focal loss. Class j has the exponent
//   focal_base + focal_scale * (1 - r_j)
// where r_j compares the gradient that the class has received as a positive with what it has received as a
// negative. A starved class has a low r_j, and so a stronger focus. Background has focal_base alone.
#pragma once

#include "engine/tensor.h"
#include "models/hat/config.h"

namespace fg::hat {

// r = sigmoid(g scaled to [0, 1], minus the mean of that), for the quotients g [C] of those gradients.
// The released code subtracts the mean of g itself.
Tensor focal_ratios(const Tensor& g, bool released);

class AdaptiveFocalLoss {
 public:
  AdaptiveFocalLoss(Config config, Options options);

  // logits and targets are [..., C + 1]. Gives one loss for each row.
  Tensor operator()(const Tensor& logits, const Tensor& targets) const;

  // Adds the gradient of the whole training loss with respect to the logits to the totals.
  void observe(const Tensor& dlogits, const Tensor& targets);
  // Turns the totals into r. Call it once the whole batch has been observed.
  void update();
  void reset();

  Tensor ratios() const;  // r, [C]
  TensorMap state() const { return {{"totals", totals_}, {"ratios", ratios_}}; }

 private:
  Config config_;
  Tensor totals_;  // [2, C]: as a positive, as a negative
  Tensor ratios_;  // [C + 1]: background's stays 1
};

}  // namespace fg::hat
