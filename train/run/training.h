// Training any model, from files to a run folder.
#pragma once

#include "train/model.h"

namespace fg {

struct TrainingOutcome {
  bool finished;
  int64_t steps, kept_epoch;
  Printout test = {};  // the scores of the test subset, if there is one
};

// Checks all its input before it writes anything.
TrainingOutcome train(const ModelKind& kind, const TrainingRequest& request);

// For Model::fit: the phase that trains its network. It is rated on held-out videos by its task's score.
Phase network_phase(Model& model, const Plan& plan, Learner& learner, Samples samples, Schedule schedule);

// The subset that rates the epochs, and the one that thresholds are chosen on, which is never the test's.
const Dataset& rated_subset(const Plan& plan, const TrainingSettings& settings);
inline const Dataset& tuning_subset(const Plan& plan) {
  return plan.val.videos.empty() ? plan.train : plan.val;
}

// A new run's config.json: the model's, with the digests of the runs and files that it starts from.
Json new_config(Model& model);

// The most that a run of this many parameters holds on the disk:
// the weights, and two checkpoints while one replaces the other.
double disk_bytes_for(int64_t parameters);

// Writes model.safetensors, the last file of a run, and removes the checkpoint of a finished one.
void write_weights(const RunFolder& run, const TensorMap& weights, const TrainingOutcome& outcome);

TrainingOutcome outcome_of_finished(const RunFolder& run);

}  // namespace fg
