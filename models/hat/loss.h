// What HAT is trained on: its targets, and its losses.
#pragma once

#include <span>
#include "engine/tensor.h"
#include "layers/loss_term.h"
#include "models/hat/config.h"
#include "models/hat/network.h"

namespace fg::hat {

// What HAT should say at step t, where anchor m is the interval [t - anchors[m], t].

struct Action {
  Interval time;  // in steps
  int64_t label;
};

// One step of one video, whose actions are in the order of the annotation file.
struct Moment {
  std::span<const Action> actions;
  int64_t step;
};

inline constexpr float kNoMatch = -1000;  // the length target of an anchor that matches no action

// float32 on the CPU. A row of `classes` or `snippet` with no action has a 1 for background.
struct Targets {
  Tensor classes;     // [B, M, C + 1]
  Tensor regression;  // [B, M, 2]: (end - t) / anchor and ln(length / anchor), or 0 and kNoMatch
  Tensor snippet;     // [B, C + 1]: the actions of the present
};

Targets make_targets(const Config& config, std::span<const Moment> moments);

// [B, M]: 1 for an anchor that matches an action.
Tensor matched_anchors(const Tensor& regression);

// HAT's adaptive focal loss. Class j has the exponent
//   focal_base + focal_scale * (1 - r_j)
// where r_j compares the gradient that the class has received as a positive with what it has received as a
// negative. A starved class has a low r_j, and so a stronger focus. Background has focal_base alone.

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

// HAT's training loss, for B windows with M anchors each, of which N match an action:
//
//                                                          released   paper
//   alpha * focal loss of the anchors' classes             / (B M)    / B
//   beta  * L1 error of the matched anchors' regression    / (2 N)    / B
//   gamma * focal loss of the anticipation head            / B        / B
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
