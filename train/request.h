// What `train` is asked for and what it answers, with the steps that every model's training shares.
#pragma once

#include "data/step_length.h"
#include "train/run_folder.h"
#include "train/settings.h"

namespace fg {

struct TrainingRequest {
  Path run;
  bool resume = false, overwrite = false;
  Path annotations, features, videos;  // when resuming, only if they have moved
  std::string recipe;
  std::vector<std::string> assignments;
  Path init;
  std::vector<Path> prototypes;
  int64_t max_steps = INT64_MAX;
  Device device = Device::cpu;
};

struct TrainingOutcome {
  bool finished;
  int64_t steps, kept_epoch;
  Json scores = {};  // of the test subset, if there is one
  std::string table = {};
};

// Checks that the request may use its folder, and changes nothing in it. A resumed run is locked.
RunFolder folder_for(const TrainingRequest& request);

// Writes model.safetensors, the last file of a run, and removes the checkpoint of a finished one.
void conclude(const RunFolder& run, const TensorMap& weights, const TrainingOutcome& outcome);

// The subset to score after training, or nothing if it is "none".
std::vector<Video> test_videos(const Annotations& annotations, const std::string& subset);

// Sets step_seconds from the durations, or checks it against them, and completes the durations.
void settle_step(StepLength steps, Settings& settings, const Path& data);

// The same for a trained model, whose step is fixed.
void require_step(StepLength steps, double step_seconds, const Path& data);

}  // namespace fg
