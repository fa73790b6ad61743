#include "models/hat/detection.h"

#include <cmath>

namespace fg::hat {

Interval decode(double t, double anchor, double offset, double log_length) {
  // <lab 9 decode>
  const double end = t + anchor * offset;
  return {end - anchor * std::exp(std::min(log_length, 30.0)), end};
  // </lab>
}

std::vector<Proposal> propose(const Config& config, const Predictions& predictions, int64_t t, double unit) {
  const int64_t anchors = config.num_anchors(), classes = config.num_classes;
  std::vector<Proposal> proposals;
  for (int64_t m = 0; m < anchors; ++m) {
    const float* p = predictions.probabilities.data<float>() + (t * anchors + m) * (classes + 1);
    const float* offsets = predictions.regression.data<float>() + (t * anchors + m) * 2;
    const auto [start, end] = decode(static_cast<double>(predictions.first_step + t),
                                     static_cast<double>(config.anchors[m]), offsets[0], offsets[1]);

    const int64_t likeliest = std::max_element(p, p + classes + 1) - p;
    for (int64_t c = 0; c < classes; ++c) {
      if (config.released() ? p[c] > config.score_threshold : c == likeliest) {
        proposals.push_back({{start * unit, end * unit}, p[c], c, predictions.first_step + t});
      }
    }
  }
  return proposals;
}

bool repeats(const Config& config, const Proposal& proposal, Interval other) {
  return overlap(config, proposal.time, other) > config.nms_iou;
}

std::vector<Proposal> suppress(const Config& config, std::vector<Proposal> proposals) {
  // <lab 9 suppress>
  std::stable_sort(proposals.begin(), proposals.end(),
                   [](const auto& a, const auto& b) { return a.score > b.score; });
  std::map<int64_t, std::multimap<double, Interval>> kept_by_class;  // and by start
  std::vector<Proposal> kept;
  for (const Proposal& proposal : proposals) {
    // One that overlaps enough is at most 1 / nms_iou times as long,
    // so only those that start this near need a look.
    auto& better = kept_by_class[proposal.label];
    const auto [start, end] = proposal.time;
    const auto first =
        config.nms_iou > 0 ? better.lower_bound(start - (end - start) / config.nms_iou) : better.begin();
    if (std::any_of(first, better.upper_bound(end),
                    [&](const auto& other) { return repeats(config, proposal, other.second); })) {
      continue;
    }
    better.emplace(start, proposal.time);
    kept.push_back(proposal);
  }
  return kept;
  // </lab>
}

std::vector<Proposal> detect_offline(const Config& config, const Predictions& predictions, double unit) {
  std::vector<Proposal> all;
  for (int64_t t = 0; t < predictions.steps(); ++t) {
    for (const Proposal& proposal : propose(config, predictions, t, unit)) all.push_back(proposal);
  }
  return suppress(config, std::move(all));
}

}  // namespace fg::hat
