// Mean average precision of detections, as ActivityNet defines it, and how early they come.
#pragma once

#include <map>

#include "data/json.h"
#include "data/labels/labels.h"
#include "train/tasks/statistics.h"

namespace fg {

// Each list runs over `tious`.
struct DetectionScores {
  double average_map() const;
  std::optional<double> average_aedt() const;
  Json to_json() const;
  std::string table(double chosen_threshold = 0) const;
  double best_threshold() const;  // by F1

  std::string subset;
  std::vector<double> tious, map;
  std::vector<std::optional<double>> aedt;  // mean of gentime - true end over the true positives
  std::vector<int64_t> true_positives;
  std::map<std::string, std::vector<double>> ap;
  int64_t num_videos = 0, num_ground_truth = 0, num_predictions = 0;
  int64_t num_absent_class_predictions = 0;  // of classes that the truth lacks; not in `num_predictions`

  // One for each of `tious`, and the last for their average.
  std::vector<std::optional<Interval>> intervals;
  std::string interval_by;

  // What is reported from each score up, at one overlap.
  double threshold_tiou = 0;
  Json thresholds;
};

// mAP is over the labels that occur in `truth`. Detections with other labels are false alarms in
// `thresholds`. Those outside the labelled part of a video are ignored. Names may differ in letter case.
DetectionScores score_detections(const std::vector<Video>& truth, const Results& results,
                                 const std::vector<double>& tious, bool with_intervals = true);

}  // namespace fg
