#include "models/hat/loss.h"

#include "engine/kernels.h"

namespace fg::hat {

Tensor focal_ratios(const Tensor& g, bool released) {
  const Tensor low = min(g, 0), high = max(g, 0);
  // <lab 9 ratio>
  const Tensor range = high - low;
  const Tensor spread = where(range, range, ones({}, g.options()));
  const Tensor centre = released ? mean(g) : (mean(g) - low) / spread;
  return sigmoid((g - low) / spread - centre);
  // </lab>
}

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
  const auto of_actions = [&](const Tensor& x) {
    return slice(kernels::as_rows(x), 1, 0, config_.num_classes);
  };
  const Tensor size = abs(of_actions(dlogits)), y = of_actions(targets);  // [rows, C]
  const Tensor as_positive = sum(size * y, 0);
  const Tensor as_negative = sum(size * (1 - y), 0);
  kernels::copy_into(totals_, totals_ + concat({as_positive, as_negative}, 0));
}

void AdaptiveFocalLoss::update() {
  if (!config_.focal_adaptive) return;
  const Tensor g = reshape(slice(totals_, 0, 0, 1) / (slice(totals_, 0, 1, 1) + 1e-10), {-1});
  kernels::copy_into(ratios(), focal_ratios(config_.released() ? clamp(g, 0, 1) : g, config_.released()));
}

void AdaptiveFocalLoss::reset() {
  kernels::fill(totals_, 0);
  kernels::fill(ratios(), config_.released() && config_.focal_adaptive ? 1 : 0.5);
}

Tensor AdaptiveFocalLoss::ratios() const { return kernels::slice(ratios_, 0, 0, config_.num_classes); }

}  // namespace fg::hat
