#include "models/hat/loss.h"

namespace fg::hat {

Loss::Loss(const Config& config, Options options)
    : config(config), anchor_focal(config, options), snippet_focal(config, options) {}

std::vector<LossTerm> Loss::terms(const Targets& targets) const {
  const auto windows = static_cast<double>(targets.classes.size(0)),
             anchors = static_cast<double>(config.num_anchors());
  const double matched = sum(matched_anchors(targets.regression)).item();
  return {{"class", config.alpha, config.released() ? windows * anchors : windows},
          {"regression", config.beta, config.released() ? 2 * matched : windows},
          {"snippet", config.gamma, windows}};
}

std::vector<Tensor> Loss::sums(const Output& out, const Targets& targets) const {
  const Options options = out.class_logits.options();
  keep_grad(out.class_logits);
  keep_grad(out.snippet_logits);
  return {sum(anchor_focal(out.class_logits, targets.classes.to(options))),
          sum(l1_loss(out.regression, targets.regression.to(options),
                      matched_anchors(targets.regression).to(options))),
          out.snippet_logits.defined() ? sum(snippet_focal(out.snippet_logits, targets.snippet.to(options)))
                                       : zeros({}, options)};
}

void Loss::observe(const Output& out, const Targets& targets) {
  const Options options = out.class_logits.options();
  anchor_focal.observe(grad(out.class_logits), targets.classes.to(options));
  if (config.anticipates()) snippet_focal.observe(grad(out.snippet_logits), targets.snippet.to(options));
}

void Loss::update() {
  anchor_focal.update();
  if (config.anticipates()) snippet_focal.update();
}

void Loss::begin_epoch() {
  if (!config.released()) return;
  anchor_focal.reset();
  snippet_focal.reset();
}

}  // namespace fg::hat
