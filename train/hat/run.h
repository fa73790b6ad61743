// What a HAT run stores, and the way back from a run folder to a detector.
#pragma once

#include "train/detection/metrics.h"
#include "train/hat/detector.h"
#include "train/input/subsets.h"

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

// A subset to score. Throws InputError if its width or step length contradict the run's.
Dataset open_subset(const RunConfig& config, const Annotations& annotations, const std::string& subset,
                    Device device);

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
