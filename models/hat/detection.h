// From the network's numbers to detections.
#pragma once

#include <deque>
#include <span>
#include "engine/tensor.h"
#include "layers/basic.h"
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

// Online suppression. A live detector cannot wait to see whether a better proposal follows, so a small
// network guesses, from a class's recent scores, whether offline suppression would keep the current one.

// The same weights read each class's last Q scores.
struct SuppressionNetwork : Module {
  explicit SuppressionNetwork(const Config& config) : steps(config.osn_window()) {}
  Tensor operator()(const Tensor& scores) const;  // [B, Q, C], oldest first, to logits [B, C]
  void list(Members& members) override {
    members.add("mlp1", mlp1);
    members.add("mlp2", mlp2);
  }

  int64_t steps;  // Q
  Linear mlp1{steps, 2 * steps}, mlp2{2 * steps, 1};
};

// What it trains on, for one video. The ground truth plays no part.
struct SuppressionTables {
  Tensor scores;  // [T, C]
  Tensor labels;  // [T, C]: 1 at the step of a proposal that offline suppression keeps, and at the next two
};

SuppressionTables make_suppression_tables(const Config& config, const Predictions& predictions);

// Turns one video's proposals into final detections, step by step, from the past alone.
class OnlineDetector {
 public:
  OnlineDetector(Config config, SuppressionNetwork network);

  // Takes the proposals of the next step, and returns those that are emitted now.
  std::vector<Proposal> push(const std::vector<Proposal>& proposals);

  const Tensor& recent_scores() const { return recent_; }  // [1, Q, C]
  const std::vector<double>& gates() const { return gates_; }

 private:
  Config config_;
  SuppressionNetwork network_;
  Tensor recent_;
  std::vector<double> gates_;
  std::vector<std::deque<Interval>> emitted_;  // by class
};

std::vector<Proposal> detect_online(const Config& config, const SuppressionNetwork& network,
                                    const Predictions& predictions, double unit);

}  // namespace fg::hat
