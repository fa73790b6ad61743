// What `train` is asked for and what it answers, with the steps that every model's training shares.
#pragma once

#include "train/inputs/subsets.h"

namespace fg {

struct TrainingRequest {
  Path run;
  bool resume = false, overwrite = false;
  DataPlaces data;  // when resuming, only what has moved
  std::string recipe;
  std::vector<std::string> assignments;
  Path init;
  std::vector<Path> prototypes;
  int64_t max_steps = INT64_MAX;
  Device device = Device::cpu;
};

// The run that is resumed, or those that a new one starts from.
std::vector<Path> earlier_runs(const TrainingRequest& request);

struct TrainingOutcome {
  bool finished;
  int64_t steps, kept_epoch;
  Json scores = {};  // of the test subset, if there is one
  std::string table = {};
};

// Checks that the request may use its folder, and changes nothing in it. A resumed run is locked.
RunFolder folder_for(const TrainingRequest& request);

// A run's config.json: `config`, with the digests of the runs and files that the request starts from.
Json config_for(const TrainingRequest& request, Json config);

// Every rank calls this once it has accepted its input. If they agree on `config`, a new run is created.
void begin_run(RunFolder& run, const TrainingRequest& request, const Json& config);

// The most that a run of this many parameters holds on the disk:
// the weights, and two checkpoints while one replaces the other.
double disk_bytes_for(int64_t parameters);
void warn_of_little_disk(const Path& run, int64_t parameters);

// Writes model.safetensors, the last file of a run, and removes the checkpoint of a finished one.
void conclude(const RunFolder& run, const TensorMap& weights, const TrainingOutcome& outcome);

TrainingOutcome outcome_of_finished(const RunFolder& run);

}  // namespace fg
