// From the network's numbers to intervals, and non-maximum suppression.
#pragma once

#include <span>

#include "engine/tensor.h"
#include "models/hat/config.h"

namespace fg::hat {

struct Proposal {
  Interval time;
  double score;
  int64_t label;
  int64_t step;  // when it was made
};

// The network's verdict on the steps of one video, on the CPU in float32.
struct Predictions {
  Tensor probabilities;    // [T, M, C + 1]
  Tensor regression;       // [T, M, 2]
  int64_t first_step = 0;  // of the video, if these are only some of its steps

  int64_t steps() const { return probabilities.size(0); }
};

// The inverse of the regression targets, in steps. Its length stays finite.
Interval decode(double t, double anchor, double offset, double log_length);

// The proposals of step t, by anchor and then by class. A step lasts `unit`.
// Nothing is clipped: a start may be negative, and an end may lie in the future.
std::vector<Proposal> propose(const Config& config, const Predictions& predictions, int64_t t, double unit);

// Best first, without those that overlap a better one of their class by more than nms_iou.
std::vector<Proposal> suppress(const Config& config, std::vector<Proposal> proposals);

// Whether `proposal` overlaps `other` by more than nms_iou.
bool repeats(const Config& config, const Proposal& proposal, Interval other);

// One suppression over the whole video. It looks at the future, so it is a reference and no online detector.
std::vector<Proposal> detect_offline(const Config& config, const Predictions& predictions, double unit);

}  // namespace fg::hat
