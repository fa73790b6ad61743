// Mean average precision of detections, as ActivityNet defines it, and how early they come.
#pragma once

#include <map>

#include "data/activitynet.h"
#include "data/json.h"

namespace fg {

// Each list runs over `tious`.
struct DetectionScores {
  double average_map() const;
  std::optional<double> average_aedt() const;
  Json to_json() const;
  std::string table() const;

  std::string subset;
  std::vector<double> tious, map;
  std::vector<std::optional<double>> aedt;  // mean of gentime - true end over the true positives
  std::vector<int64_t> true_positives;
  std::map<std::string, std::vector<double>> ap;
  int64_t num_videos = 0, num_ground_truth = 0, num_predictions = 0;
};

// The classes are the labels that occur in `truth`; detections with other labels are ignored.
DetectionScores score_detections(const std::vector<Video>& truth, const Results& results,
                                 const std::vector<double>& tious);

// Warns of what scoring ignores or cannot match, which is often a slip in the files.
void warn_of_mismatches(const std::vector<Video>& truth, const Results& results);

}  // namespace fg
