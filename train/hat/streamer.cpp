#include "train/hat/hat.h"

namespace fg::hat {
namespace {

class DetectionStreamer : public Streamer {
 public:
  DetectionStreamer(Hat& model, const Clock& clock, int64_t batch)
      : model_(model),
        clock_(clock),
        batch_(batch),
        recent_(config().window() + batch),
        windows_({recent_.as_features(config().feat_dim)}, config().window()),
        predictor_(model_.network(), windows_, model_.standardizer) {
    if (model_.suppression) online_.emplace(config(), *model_.suppression);
    if (model_.step_classifier) voter_.emplace(model_.settings(), *model_.step_classifier, clock);
  }

  void push(Step step, Answers& answers) override {
    const bool skipped = step.skipped;
    const int64_t number = recent_.add(std::move(step));
    if (!skipped) waiting_.push_back(number);
    if (skipped || std::ssize(waiting_) == batch_) detect(answers);
    if (skipped && voter_) report(voter_->push(row(number), {}), answers);
  }

  void finish(Answers& answers) override {
    detect(answers);
    if (!online_) report(voter_ ? voter_->finish() : suppress(config(), std::move(proposals_)), answers);
  }

 private:
  const Config& config() const { return model_.settings().config; }
  std::vector<float> row(int64_t step) const { return recent_.as_features(config().feat_dim).row(step); }

  void detect(Answers& answers) {
    if (waiting_.empty()) return;
    const Predictions predictions = predictor_(waiting_[0], std::ssize(waiting_));
    for (int64_t t = 0; t < std::ssize(waiting_); ++t) {
      const auto proposals = propose(config(), predictions, t, model_.settings().proposal_unit(clock_.step));
      if (online_) {
        report(online_->push(proposals), answers);
      } else if (voter_) {
        report(voter_->push(row(waiting_[t]), proposals), answers);
      } else {
        proposals_.insert(proposals_.end(), proposals.begin(), proposals.end());
      }
    }
    waiting_.clear();
  }

  void report(const std::vector<Proposal>& found, Answers& answers) const {
    for (const Proposal& proposal : found) {
      answers.detections.push_back(model_.detection_of(proposal, clock_));
    }
  }

  Hat& model_;
  Clock clock_;
  int64_t batch_;
  RecentSteps recent_;
  Windows windows_;
  Predictor predictor_;
  std::optional<OnlineDetector> online_;
  std::optional<Voter> voter_;
  std::vector<int64_t> waiting_;
  std::vector<Proposal> proposals_;  // all so far, if suppression is offline
};

}  // namespace

std::unique_ptr<Streamer> Hat::stream(const Clock& clock, int64_t batch) {
  return std::make_unique<DetectionStreamer>(*this, clock, batch);
}

}  // namespace fg::hat
