#include "models/hat/focal_loss.h"

#include "autograd/ops.h"
#include "engine/kernels.h"

namespace fg::hat {

AdaptiveFocalLoss::AdaptiveFocalLoss(Config config, Options options)
    : config_(std::move(config)),
      totals_({2, config_.num_classes}, options),
      ratios_(ones({config_.num_classes + 1}, options)) {
  reset();
}

Tensor AdaptiveFocalLoss::operator()(const Tensor& logits, const Tensor& targets) const {
  const Tensor exponents = config_.focal_base + config_.focal_scale * (1 - ratios_);
  return focal_loss(logits, config_.released() ? targets / sum(targets, -1) : targets, exponents);
}

void AdaptiveFocalLoss::observe(const Tensor& dlogits, const Tensor& targets) {
  backend(totals_).focal_statistics(kernels::contiguous_rows(dlogits), kernels::contiguous_rows(targets),
                                    totals_);
}

void AdaptiveFocalLoss::update() {
  Tensor of_actions = ratios();
  if (config_.focal_adaptive) {
    backend(totals_).focal_ratios(totals_, /*capped=*/config_.released(), of_actions);
  }
}

void AdaptiveFocalLoss::reset() {
  kernels::fill(totals_, 0);
  kernels::fill(ratios(), config_.released() && config_.focal_adaptive ? 1 : 0.5);
}

Tensor AdaptiveFocalLoss::ratios() const { return kernels::slice(ratios_, 0, 0, config_.num_classes); }

}  // namespace fg::hat
