// A trained model that hears one video step by step, in bounded memory.
// `predict` and `stream` both go through it.
#pragma once

#include "data/video/image.h"
#include "train/hat/detector.h"
#include "train/inputs/input_settings.h"

namespace fg {

struct Step {
  std::vector<float> row = {};  // or, for a model that reads frames:
  Image frame = {};
};

using Records = std::vector<Json>;

class Listener {
 public:
  virtual ~Listener() = default;

  // A `skipped` step enters the window, and nothing is predicted from it.
  virtual Records hear(Step step, bool skipped) = 0;
  virtual Records finish() = 0;
};

std::unique_ptr<Listener> listener_of(const hat::Detector& detector, double least_score, int64_t batch);

struct LiveModel {
  std::string name;
  TrainingSettings settings;
  int64_t width;  // of a row; 0 if it reads frames
  bool online;
  Standardizer standardizer;

  // It answers after every `batch` steps. Larger batches are faster, and give the same records.
  std::function<std::unique_ptr<Listener>(int64_t batch)> listen;
};

// A detector that is `confident` reports only from its report_threshold up.
LiveModel load_live_model(const RunFolder& run, const std::vector<std::string>& assignments, bool confident,
                          Device device);

}  // namespace fg
