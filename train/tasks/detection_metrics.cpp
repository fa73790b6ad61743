#include "train/tasks/detection_metrics.h"

#include "data/parse.h"

namespace fg {
namespace {

// All that concerns one class. If only detections have it, its truth is empty.
struct ClassData {
  struct Prediction {
    int64_t video;  // -1 if it is outside the subset
    const Detection* detection;
  };
  struct Truth {
    std::multimap<double, const Segment*> by_start;
    double longest = 0;
  };
  std::map<int64_t, Truth> truth;       // by video
  std::vector<Prediction> predictions;  // best first; among equal scores, the later in the file
};

using Matches = std::vector<const Segment*>;  // of each prediction, or null

std::map<std::string, ClassData> data_by_class(const std::vector<Video>& truth, const Results& results) {
  std::map<std::string, ClassData> classes;
  std::map<std::string, int64_t> numbers;
  for (int64_t i = 0; i < std::ssize(truth); ++i) {
    numbers[truth[i].name] = i;
    for (const Segment& segment : truth[i].segments) {
      if (segment.label.empty()) continue;
      ClassData::Truth& own = classes[segment.label].truth[i];
      own.by_start.emplace(segment.start, &segment);
      own.longest = std::max(own.longest, segment.end - segment.start);
    }
  }
  const Spellings video_name(names_of(truth));
  const Spellings label_name(Annotations{{}, truth}.classes());
  for (const auto& [name, detections] : results) {
    const int64_t video = numbers.emplace(video_name(name), -1).first->second;
    for (const Detection& detection : detections) {
      if (video < 0 || truth[video].is_labelled(detection)) {
        classes[label_name(detection.label)].predictions.push_back({video, &detection});
      }
    }
  }
  for (auto& [label, data] : classes) {
    std::stable_sort(data.predictions.begin(), data.predictions.end(),
                     [](const auto& a, const auto& b) { return a.detection->score < b.detection->score; });
    std::reverse(data.predictions.begin(), data.predictions.end());
  }
  return classes;
}

double tiou(const Segment& a, const Segment& b) {
  const double shared = std::max(0.0, std::min(a.end, b.end) - std::max(a.start, b.start));
  const double either = (a.end - a.start) + (b.end - b.start) - shared;
  return either > 0 ? shared / either : 0;
}

// Each prediction in turn takes the free segment that it overlaps most, the later in the file on a tie.
Matches match(const ClassData& data, double threshold) {
  Matches matches;
  std::set<const Segment*> taken;
  for (const auto& [video, detection] : data.predictions) {
    const Segment*& best = matches.emplace_back(nullptr);
    if (!data.truth.contains(video)) continue;
    const auto& [by_start, longest] = data.truth.at(video);
    const double reach =
        threshold > 0 ? 0 : INFINITY;  // only those that it touches, unless no overlap is enough
    double highest = threshold;
    for (auto near = by_start.lower_bound(detection->start - longest - reach);
         near != by_start.end() && near->first <= detection->end + reach; ++near) {
      const double fit = tiou(*near->second, *detection);
      if (fit < highest || (fit == highest && best != nullptr && near->second < best) ||
          taken.contains(near->second)) {
        continue;
      }
      best = near->second;
      highest = fit;
    }
    taken.insert(best);
  }
  return matches;
}

// A video counts `weight` times. `high` is the AP: each true positive earns the highest precision at its rank
// or any later one. That flatters a class of few segments, as a hit raises its own precision. So for `low`,
// each earns the precision of the predictions before it.
template <class Weight>
Interval average_precision(const ClassData& data, const Matches& matches, const Weight& weight) {
  double num_true = 0;
  for (const auto& [video, own] : data.truth) {
    num_true += weight(video) * static_cast<double>(own.by_start.size());
  }
  double hits = 0, rank = 0, low = 0;
  std::vector<std::pair<double, double>> found;  // each hit's weight, and the precision at its rank
  for (size_t i = 0; i < matches.size(); ++i) {
    const double times = weight(data.predictions[i].video);
    if (matches[i] != nullptr) {
      low += rank > 0 ? times * hits / rank : 0;
      hits += times;
      found.emplace_back(times, hits / (rank + times));
    }
    rank += times;
  }
  double envelope = 0, high = 0;
  for (auto hit = found.rbegin(); hit != found.rend(); ++hit) {
    envelope = std::max(envelope, hit->second);
    high += hit->first * envelope;
  }
  return {low / num_true, high / num_true};
}

// Of the predictions that score `least` or more.
struct Tally {
  void add(const ClassData& data, const Matches& matches, double least) {
    for (size_t i = 0; i < matches.size() && data.predictions[i].detection->score >= least; ++i) {
      ++predictions;
      if (matches[i] == nullptr) continue;
      ++hits;
      delays += data.predictions[i].detection->gentime.value_or(NAN) - matches[i]->end;
    }
  }
  std::optional<double> delay() const {
    return hits > 0 && !std::isnan(delays) ? std::optional(delays / hits) : std::nullopt;
  }

  double predictions = 0, hits = 0, delays = 0;
};

// NaN if a duration is unknown.
double labelled_hours(const std::vector<Video>& videos) {
  double seconds = 0;
  for (const Video& video : videos) {
    const double duration = video.duration.value_or(NAN);
    double reached = 0;
    for (const auto& [start, end] : video.labelled_parts) {
      seconds += std::max(std::min(duration, end) - std::max(start, reached), 0.0);
      reached = std::max(reached, end);
    }
    if (video.labelled_parts.empty()) seconds += duration;
  }
  return seconds / 3600;
}

using Matched = std::vector<std::pair<const ClassData*, Matches>>;  // every class, at one overlap

Json threshold_rows(const Matched& matched, double num_true, double hours) {
  Json rows;
  for (int twentieths = 1; twentieths < 20; ++twentieths) {
    Tally tally;
    for (const auto& [data, matches] : matched) tally.add(*data, matches, twentieths / 20.0);
    rows.push_back(
        {{"threshold", twentieths / 20.0},
         {"precision", tally.predictions > 0 ? Json(tally.hits / tally.predictions) : Json()},
         {"recall", tally.hits / num_true},
         {"f1", 2 * tally.hits / (tally.predictions + num_true)},
         {"false_alarms_per_hour", hours > 0 ? Json((tally.predictions - tally.hits) / hours) : Json()},
         {"delay", or_null(tally.delay())}});
  }
  return rows;
}

void add_intervals(const std::vector<Video>& truth, const std::vector<Matched>& by_tiou,
                   DetectionScores& scores) {
  const Groups groups(truth);
  TestSet test{groups.count, {}};
  std::vector<size_t> present;  // places in a `Matched`
  for (size_t k = 0; k < by_tiou[0].size(); ++k) {
    const ClassData& data = *by_tiou[0][k].first;
    if (data.truth.empty()) {
      ++test.absent_classes;
      continue;
    }
    present.push_back(k);
    auto& by_group = test.segments.emplace_back();
    for (const auto& [video, own] : data.truth) {
      by_group[groups.of_video[video]] += static_cast<double>(own.by_start.size());
    }
  }
  const auto class_aps = [&](size_t k, const std::vector<double>& weights) {
    const auto weight = [&](int64_t video) { return video < 0 ? 1 : weights[groups.of_video[video]]; };
    std::vector<Interval> aps;
    Interval average{0, 0};
    for (const Matched& matched : by_tiou) {
      const auto& [data, matches] = matched[present[k]];
      aps.push_back(average_precision(*data, matches, weight));
      average.low += aps.back().low / static_cast<double>(by_tiou.size());
      average.high += aps.back().high / static_cast<double>(by_tiou.size());
    }
    aps.push_back(average);
    return aps;
  };
  std::vector<double> maps = scores.map;
  maps.push_back(scores.average_map());
  scores.intervals = intervals_of(maps, test, class_aps);
  scores.interval_by = truth[0].group.empty() ? "video" : "group";
}

}  // namespace

DetectionScores score_detections(const std::vector<Video>& truth, const Results& results,
                                 const std::vector<double>& tious, bool with_intervals) {
  DetectionScores scores;
  scores.subset = truth.at(0).subset;
  scores.tious = tious;
  scores.num_videos = std::ssize(truth);
  const std::map<std::string, ClassData> classes = data_by_class(truth, results);
  for (const auto& [label, data] : classes) {
    for (const auto& [video, own] : data.truth) scores.num_ground_truth += std::ssize(own.by_start);
    int64_t& count = data.truth.empty() ? scores.num_absent_class_predictions : scores.num_predictions;
    count += std::ssize(data.predictions);
  }
  if (scores.num_ground_truth == 0) throw Error("score_detections: the truth has no segments");

  std::vector<Matched> by_tiou;
  for (const double threshold : tious) {
    std::vector<double> aps;
    Tally tally;
    by_tiou.emplace_back();
    for (const auto& [label, data] : classes) {
      const Matches& matches = by_tiou.back().emplace_back(&data, match(data, threshold)).second;
      if (data.truth.empty()) continue;
      aps.push_back(average_precision(data, matches, [](int64_t) { return 1.0; }).high);
      scores.ap[label].push_back(aps.back());
      tally.add(data, matches, -INFINITY);
    }
    scores.map.push_back(mean_of(aps));
    scores.true_positives.push_back(std::llround(tally.hits));
    scores.aedt.push_back(tally.delay());
  }
  const auto nearest_half = std::min_element(
      tious.begin(), tious.end(), [](double a, double b) { return std::abs(a - 0.5) < std::abs(b - 0.5); });
  scores.threshold_tiou = *nearest_half;
  scores.thresholds = threshold_rows(by_tiou[nearest_half - tious.begin()],
                                     static_cast<double>(scores.num_ground_truth), labelled_hours(truth));
  scores.intervals.resize(tious.size() + 1);
  if (with_intervals) add_intervals(truth, by_tiou, scores);
  return scores;
}

// The middle one, if several are as good.
double DetectionScores::best_threshold() const {
  std::map<double, std::vector<double>> by_f1;
  for (const Json& row : thresholds) by_f1[row["f1"]].push_back(row["threshold"]);
  return median(by_f1.rbegin()->second);
}

double DetectionScores::average_map() const { return mean_of(map); }

std::optional<double> DetectionScores::average_aedt() const {
  std::vector<double> known;
  for (const auto delay : aedt) {
    if (delay) known.push_back(*delay);
  }
  return known.empty() ? std::nullopt : std::optional(mean_of(known));
}

}  // namespace fg
