#include "models/hat/voting.h"

#include <cmath>

namespace fg::hat {
namespace {

constexpr size_t kCompared = 32;  // reports of a class that a new one is compared with

}  // namespace

VotingDetector::VotingDetector(Config config, double pace, double max_delay)
    : config_(std::move(config)),
      max_delay_(max_delay),
      keep_(std::pow(0.5, 16 / pace)),
      reach_(4 * config_.anchors.back()),
      smoothed_(config_.num_classes + 1),
      totals_{smoothed_},
      votes_(config_.num_classes),
      reported_(config_.num_classes) {}

std::vector<Proposal> VotingDetector::push(const std::vector<double>& probabilities,
                                           const std::vector<Proposal>& proposals) {
  const int64_t now = steps_++;
  totals_.push_back(totals_.back());
  for (size_t c = 0; c < probabilities.size(); ++c) {
    totals_.back()[c] += probabilities[c];
    smoothed_[c] = keep_ * smoothed_[c] + (1 - keep_) * probabilities[c];
  }
  if (std::ssize(totals_) > reach_) totals_.pop_front();

  // The score is a geometric mean, in which the classifier counts twice.
  for (Proposal proposal : proposals) {
    const double support = mean_probability(proposal.label, proposal.time) + 1e-3;
    proposal.score = std::min(std::cbrt(proposal.score * support * support), 1.0);
    std::vector<Vote>& votes = votes_[proposal.label];
    votes.insert(std::ranges::upper_bound(votes, proposal.score, std::greater(), &Vote::score),
                 Vote{proposal});
  }

  // A vote lapses when it has been over for its own length. If it was waiting, it was part of a longer
  // action.
  const auto has_lapsed = [&](const Vote& vote) {
    return static_cast<double>(now) > 2 * vote.time.end - vote.time.start || now > vote.step + reach_;
  };
  std::vector<Proposal> reports;
  for (int64_t label = 0; label < config_.num_classes; ++label) {
    report(label, now, /*may_wait=*/true, reports);
    std::erase_if(votes_[label], has_lapsed);
  }
  return reports;
}

std::vector<Proposal> VotingDetector::finish() {
  std::vector<Proposal> reports;
  for (int64_t label = 0; label < config_.num_classes; ++label) {
    report(label, steps_, /*may_wait=*/false, reports);
  }
  return reports;
}

// NMS among the recent votes gives the leaders. Each waits until its action is over.
void VotingDetector::report(int64_t label, int64_t now, bool may_wait, std::vector<Proposal>& reports) {
  if (votes_[label].empty()) return;
  const bool goes_on = std::ranges::max_element(smoothed_) - smoothed_.begin() == label;
  std::deque<Interval>& earlier = reported_[label];
  std::vector<Interval> leaders;
  for (Vote& vote : votes_[label]) {
    if (std::ranges::any_of(leaders, [&](Interval leader) { return repeats(config_, vote, leader); })) {
      continue;
    }
    leaders.push_back(vote.time);
    if (vote.settled) continue;

    const Interval time = voted_time(vote);
    const double delay = static_cast<double>(now) - time.end;
    if (may_wait && (delay < -0.5 || (goes_on && delay < max_delay_))) continue;
    vote.settled = true;

    Proposal found{sharpened(label, time), vote.score, label, now};
    if (found.time.end <= 0) continue;
    found.time.start = std::max(found.time.start, 0.0);  // nothing is known of the time before the video
    if (std::ranges::any_of(earlier, [&](Interval old) { return repeats(config_, found, old); })) continue;
    reports.push_back(found);
    earlier.push_back(found.time);
    if (earlier.size() > kCompared) earlier.pop_front();
  }
}

// The mean of the votes that overlap the leader. The weight is steep, so that many weak ones cannot drag it.
Interval VotingDetector::voted_time(const Vote& leader) const {
  double total = 0, start = 0, end = 0;
  for (const Vote& vote : votes_[leader.label]) {
    if (&vote != &leader && !repeats(config_, vote, leader.time)) continue;
    const double weight = std::pow(vote.score / leader.score, 6);
    total += weight;
    start += weight * vote.time.start;
    end += weight * vote.time.end;
  }
  return {start / total, end / total};
}

// Each boundary moves to where the class's probability p crosses h, half of its mean over the action. That is
// the interval with the largest sum of p - h, less a cost of h d^2 / r for a move of d steps, up to r.
Interval VotingDetector::sharpened(int64_t label, Interval time) const {
  const double half = mean_probability(label, time) / 2, range = (time.end - time.start) / 2;
  const auto moved = [&](double from, double sign) {
    double best = from, most = -INFINITY;
    for (int64_t step = oldest(); step <= steps_; ++step) {
      const double to = static_cast<double>(step), distance = std::abs(to - from);
      const double gain = sign * (total_before(step, label) - half * to) - half * distance * distance / range;
      if (distance > range || !(gain > most)) continue;
      best = to;
      most = gain;
    }
    return best;
  };
  const Interval sharp{moved(time.start, -1), moved(time.end, 1)};
  return sharp.start < sharp.end ? sharp : time;
}

// Over those steps of `time` that are known, and at least one.
double VotingDetector::mean_probability(int64_t label, Interval time) const {
  const auto nearest = [](double step, int64_t low, int64_t high) {
    return std::llround(std::clamp(step, static_cast<double>(low), static_cast<double>(high)));
  };
  const int64_t end = nearest(time.end, oldest() + 1, steps_), start = nearest(time.start, oldest(), end - 1);
  return (total_before(end, label) - total_before(start, label)) / static_cast<double>(end - start);
}

}  // namespace fg::hat
