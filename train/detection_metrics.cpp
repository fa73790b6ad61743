#include "train/detection_metrics.h"

#include <iomanip>
#include <numeric>
#include <set>

#include "data/faults.h"
#include "data/json.h"
#include "train/progress.h"

namespace fg {
namespace {

// All that concerns one class.
struct Contest {
  struct Claim {
    const std::string* video;
    const Detection* detection;
  };
  std::map<std::string, std::vector<const Segment*>> truth;  // by video
  int64_t num_true = 0;
  std::vector<Claim> claims;  // best first; among equal scores, the later in the file
};

std::map<std::string, Contest> contests_by_label(const std::vector<Video>& truth, const Results& results) {
  std::map<std::string, Contest> contests;
  for (const Video& video : truth) {
    for (const Segment& segment : video.segments) {
      contests[segment.label].truth[video.name].push_back(&segment);
      contests[segment.label].num_true += 1;
    }
  }
  for (const auto& [video, detections] : results) {
    for (const Detection& detection : detections) {
      if (contests.contains(detection.label)) {
        contests[detection.label].claims.push_back({&video, &detection});
      }
    }
  }
  for (auto& [label, contest] : contests) {
    std::stable_sort(contest.claims.begin(), contest.claims.end(),
                     [](const auto& a, const auto& b) { return a.detection->score < b.detection->score; });
    std::reverse(contest.claims.begin(), contest.claims.end());
  }
  return contests;
}

double tiou(const Segment& a, const Segment& b) {
  const double shared = std::max(0.0, std::min(a.end, b.end) - std::max(a.start, b.start));
  const double either = (a.end - a.start) + (b.end - b.start) - shared;
  return either > 0 ? shared / either : 0;
}

// Each claim in turn takes the free segment that it overlaps most, the later on a tie. Null if none is
// enough.
std::vector<const Segment*> match(const Contest& contest, double threshold) {
  std::vector<const Segment*> matches;
  std::set<const Segment*> taken;
  for (const auto& [video, detection] : contest.claims) {
    const Segment*& best = matches.emplace_back(nullptr);
    if (!contest.truth.contains(*video)) continue;
    double highest = threshold;
    for (const Segment* segment : contest.truth.at(*video)) {
      const double fit = tiou(*segment, *detection);
      if (fit >= highest && !taken.contains(segment)) std::tie(best, highest) = std::pair(segment, fit);
    }
    taken.insert(best);
  }
  return matches;
}

// Each true positive earns the highest precision at its rank or any later one.
double average_precision(const std::vector<const Segment*>& matches, int64_t num_true) {
  int64_t hits = std::ssize(matches) - std::count(matches.begin(), matches.end(), nullptr);
  double total = 0, envelope = 0;
  for (int64_t rank = std::ssize(matches); rank > 0; --rank) {
    if (matches[rank - 1] == nullptr) continue;
    envelope = std::max(envelope, static_cast<double>(hits--) / static_cast<double>(rank));
    total += envelope;
  }
  return total / static_cast<double>(num_true);
}

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

Json or_null(std::optional<double> value) { return value ? Json(*value) : Json(); }

}  // namespace

DetectionScores score_detections(const std::vector<Video>& truth, const Results& results,
                                 const std::vector<double>& tious) {
  DetectionScores scores;
  scores.subset = truth.at(0).subset;
  scores.tious = tious;
  scores.num_videos = std::ssize(truth);
  const std::map<std::string, Contest> contests = contests_by_label(truth, results);
  if (contests.empty()) throw Error("score_detections: the truth has no segments");
  for (const auto& [label, contest] : contests) {
    scores.num_ground_truth += contest.num_true;
    scores.num_predictions += std::ssize(contest.claims);
  }

  for (const double threshold : tious) {
    std::vector<double> aps, delays;
    int64_t hits = 0;
    for (const auto& [label, contest] : contests) {
      const std::vector<const Segment*> matches = match(contest, threshold);
      aps.push_back(scores.ap[label].emplace_back(average_precision(matches, contest.num_true)));
      for (size_t rank = 0; rank < matches.size(); ++rank) {
        if (matches[rank] == nullptr) continue;
        hits += 1;
        if (const auto gentime = contest.claims[rank].detection->gentime) {
          delays.push_back(*gentime - matches[rank]->end);
        }
      }
    }
    scores.map.push_back(mean_of(aps));
    scores.true_positives.push_back(hits);
    scores.aedt.push_back(hits > 0 && std::ssize(delays) == hits ? std::optional(mean_of(delays))
                                                                 : std::nullopt);
  }
  return scores;
}

void warn_of_mismatches(const std::vector<Video>& truth, const Results& results) {
  std::set<std::string> videos, labels;
  std::map<std::string, std::vector<std::string>> cases;  // examples of each kind
  for (const Video& video : truth) {
    videos.insert(video.name);
    for (const Segment& segment : video.segments) {
      labels.insert(segment.label);
      if (segment.end <= segment.start) {
        cases["true segments are empty or reversed, and cannot be found; in"].push_back(video.name);
      }
    }
  }
  for (const auto& [video, detections] : results) {
    for (const Detection& detection : detections) {
      if (!labels.contains(detection.label)) {
        cases["detections have a label that the subset lacks, and are ignored:"].push_back(detection.label);
      } else if (!videos.contains(video)) {
        cases["detections are for videos outside the subset, and count as false:"].push_back(video);
      }
    }
  }
  for (const auto& [kind, examples] : cases) {
    std::vector<std::string> distinct;
    for (const std::string& example : std::set(examples.begin(), examples.end())) {
      distinct.push_back(in_quotes(example));
    }
    warn(text(examples.size(), ' ', kind, ' ', some_of(distinct)));
  }
}

double DetectionScores::average_map() const { return mean_of(map); }

std::optional<double> DetectionScores::average_aedt() const {
  std::vector<double> known;
  for (const auto delay : aedt) {
    if (delay) known.push_back(*delay);
  }
  return known.empty() ? std::nullopt : std::optional(mean_of(known));
}

Json DetectionScores::to_json() const {
  Json delays = Json::array();
  for (const auto delay : aedt) delays.push_back(or_null(delay));
  return {{"subset", subset},
          {"tiou", tious},
          {"map", map},
          {"average_map", average_map()},
          {"aedt", delays},
          {"average_aedt", or_null(average_aedt())},
          {"true_positives", true_positives},
          {"num_ground_truth", num_ground_truth},
          {"num_predictions", num_predictions},
          {"ap", ap}};
}

std::string DetectionScores::table() const {
  const auto cell = [](const std::string& content) { return text(std::setw(9), content); };
  const auto percents = [&](const std::vector<double>& values) {
    std::string cells;
    for (const double value : values) cells += cell(decimals(100 * value, 2));
    return cells + cell(decimals(100 * mean_of(values), 2));
  };
  const auto seconds = [&](std::optional<double> delay) { return cell(delay ? decimals(*delay, 2) : "-"); };

  std::ostringstream out;
  out << "Subset " << in_quotes(subset) << ": " << counted(num_videos, "video") << ", "
      << counted(num_ground_truth, "segment") << ", " << counted(std::ssize(ap), "class") << ", "
      << counted(num_predictions, "detection") << "\n\n";
  for (const double threshold : tious) out << cell(text(threshold));
  out << cell("average") << "  tIoU, the overlap that a detection needs\n";
  for (const auto& [label, values] : ap) out << percents(values) << "  AP % of " << in_quotes(label) << '\n';
  out << '\n' << percents(map) << "  mAP %\n";
  for (const auto delay : aedt) out << seconds(delay);
  out << seconds(average_aedt()) << "  AEDT: seconds from an action's end to its report\n";
  return out.str();
}

}  // namespace fg
