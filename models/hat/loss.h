// HAT's training loss, for B windows with M anchors each, of which N match an action:
//
//                                                          released   paper
//   alpha * focal loss of the anchors' classes             / (B M)    / B
//   beta  * L1 error of the matched anchors' regression    / (2 N)    / B
//   gamma * focal loss of the anticipation head            / B        / B
#pragma once

#include "layers/loss_term.h"
#include "models/hat/focal_loss.h"
#include "models/hat/network.h"
#include "models/hat/targets.h"

namespace fg::hat {

struct Loss {
  Loss(const Config& config, Options options);

  std::vector<LossTerm> terms(const Targets& targets) const;
  std::vector<Tensor> sums(const Output& out, const Targets& targets) const;  // one for each term

  // The focal losses' statistics:
  // observe after backward() on each part of a batch, and update after the last.
  void observe(const Output& out, const Targets& targets);
  void update();
  void begin_epoch();

  Config config;
  AdaptiveFocalLoss anchor_focal, snippet_focal;
};

}  // namespace fg::hat
