// Statistics that both tasks use.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>
#include "data/json.h"
#include "data/labels/annotations.h"
#include "data/lists.h"

namespace fg {

// The 95% interval of a score that is a mean over classes, or a plain share, which is the case of one class.
// docs/intervals.md gives the reasons, and how often it holds the truth.
struct Interval {
  double low, high;
};

// What a test set is made of. A group is a video, or the videos that belong together, such as one person's.
struct TestSet {
  int64_t num_groups;
  std::vector<std::map<int64_t, double>> segments;  // of each class that it has, the number in each group
  int64_t absent_classes = 0;                       // those known to exist besides
};

// The scores of class `k`, each from 0 to 1, if group g counts weights[g] times. A score that small samples
// flatter gives an estimate without that bias as `low`. Otherwise `low` and `high` are equal.
using ClassScores = std::function<std::vector<Interval>(size_t k, const std::vector<double>& weights)>;

// An interval for each of `scores`, the means of `class_scores` on the test set as it is. The draws are
// always the same. There are none unless two groups have segments.
std::vector<std::optional<Interval>> intervals_of(const std::vector<double>& scores, const TestSet& test,
                                                  const ClassScores& class_scores);

// In seconds. A gap is from the start of one action to that of the next. With none, it gives the length.
double median_length(const std::vector<Video>& videos);
double median_gap(const std::vector<Video>& videos);

// The share of the videos' time that a class takes, on average. Each video needs its duration.
double share_of_a_class(const std::vector<Video>& videos, int64_t classes);

double mean_of(const std::vector<double>& values);
double squared_deviations(const std::vector<double>& values);  // the sum of (value - mean)^2
inline Json or_null(std::optional<double> value) { return value ? Json(*value) : Json(); }
Json or_null(const std::optional<Interval>& interval);  // [low, high]

// What must be said beside the scores of a run that chose its epoch in this way.
inline std::string selection_note(const std::string& keep_epoch) {
  return keep_epoch == "best_test"
             ? "The epoch was chosen on the test subset (keep_epoch=best_test), which flatters its scores.\n"
             : "";
}

// "41.2% to 55.0%"
std::string interval_text(const Json& interval);

// Why scores have no interval. `by` is "video" or "group".
std::string no_interval_note(const std::string& by);

}  // namespace fg
