// What HAT should say at step t, where anchor m is the interval [t - anchors[m], t].
#pragma once

#include <span>

#include "engine/tensor.h"
#include "models/hat/config.h"

namespace fg::hat {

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

}  // namespace fg::hat
