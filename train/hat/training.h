// Training HAT from files to a run folder: first the network, then, with that frozen, the suppression
// network.
#pragma once

#include "train/hat/run.h"

namespace fg::hat {

struct TrainingRequest {
  Path run;
  Path annotations, features;  // when resuming, only if they have moved
  std::string recipe;          // if empty, the settings are those of `init`, or follow from the data
  std::vector<std::string> assignments;
  Path init;
  bool overwrite = false;
  int64_t max_steps = INT64_MAX;
  Device device = Device::cpu;
};

struct TrainingOutcome {
  bool finished;
  int64_t steps, kept_epoch;
  std::optional<Evaluation> test;
};

// Both check all their input before they write anything.
TrainingOutcome start_training(const TrainingRequest& request);
TrainingOutcome resume_training(const TrainingRequest& request);

}  // namespace fg::hat
