// Ours: online suppression that learns nothing from the network's outputs, which are too good on training
// videos. HAT knows where actions start and end, and a classifier of single steps is the harder to fool about
// their class. So each proposal is weighed by both, and those that overlap vote on one report.
#pragma once

#include "models/hat/detection.h"

namespace fg::hat {

// All times are in steps.
class VotingDetector {
 public:
  // `pace` is the length of a usual action. A report waits until at most `max_delay` after its action's end.
  VotingDetector(Config config, double pace, double max_delay);

  // Takes the next step's class probabilities [C + 1] and its proposals, and gives those to report now.
  std::vector<Proposal> push(const std::vector<double>& probabilities,
                             const std::vector<Proposal>& proposals);

  // At the end of the video: those that were still waiting.
  std::vector<Proposal> finish();

 private:
  struct Vote : Proposal {
    bool settled = false;  // it has been reported, or turned down
  };

  void report(int64_t label, int64_t now, bool may_wait, std::vector<Proposal>& reports);
  Interval voted_time(const Vote& leader) const;
  Interval sharpened(int64_t label, Interval time) const;
  double mean_probability(int64_t label, Interval time) const;

  int64_t oldest() const { return steps_ + 1 - std::ssize(totals_); }
  double total_before(int64_t step, int64_t label) const { return totals_[step - oldest()][label]; }

  Config config_;
  double max_delay_, keep_;
  int64_t reach_, steps_ = 0;
  std::vector<double> smoothed_;                // the probabilities, each a running mean
  std::deque<std::vector<double>> totals_;      // their sums before each of the latest steps
  std::vector<std::vector<Vote>> votes_;        // by class, best first
  std::vector<std::deque<Interval>> reported_;  // by class
};

}  // namespace fg::hat
