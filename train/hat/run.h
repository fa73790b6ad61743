// What a HAT run stores, and the way back from a run folder to a detector.
#pragma once

#include "train/hat/detector.h"
#include "train/inputs/scored_subset.h"
#include "train/tasks/detection_metrics.h"

namespace fg::hat {

// The content of config.json.
struct RunConfig {
  static RunConfig read(const RunFolder& run);
  Json to_json() const;

  RunSettings settings;
  std::vector<std::string> classes;
  DataPlaces data;
  Path init;                // the run whose weights this one started from, if any
  int64_t train_steps = 0;  // rows of the training subset
};

// Throws InputError, and says what is missing, if the run cannot detect as `config.settings` asks.
Detector load_detector(const RunFolder& run, const RunConfig& config, Device device);

// `asked`, or else the run's test subset. Throws InputError on a label that the run has no class for.
ScoredSubset subset_to_score(const RunFolder& run, const RunConfig& config, const std::string& asked);

// Its features. Throws InputError if their width or step length contradict the run's.
Dataset open_subset(const RunConfig& config, const ScoredSubset& subset, Device device);

// HAT learns from every step of a video, so its subsets cannot share one, as lists for anticipation may.
void require_whole_videos(const Annotations& annotations);

// Scores that say how they were made.
// Those of no named subset are for training's own use, and have no intervals.
struct Evaluation {
  Evaluation(const Detector& detector, const Dataset& data, const std::string& subset);
  Json to_json() const;
  std::string method() const;
  std::string table() const;

  Results results;
  DetectionScores scores;
  std::string postprocess, keep_epoch;
  double report_threshold;
};

}  // namespace fg::hat
