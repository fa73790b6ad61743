// Training any model, from files to a run folder.
#pragma once

#include "train/model.h"

namespace fg {

struct TrainingOutcome {
  bool finished;
  int64_t steps, kept_epoch;
  Printout test = {};     // the scores of the test subset, if there is one
  int64_t new_steps = 0;  // of `steps`, those that this command took
};

// Checks all its input before it writes anything.
TrainingOutcome train(const std::unique_ptr<Model>& model, const TrainingRequest& request);
inline TrainingOutcome train(const ModelKind& kind, const TrainingRequest& request) {
  return train(kind.make(), request);
}

// Trains those folds of a cross-validated run that are not finished. It adds their steps to `outcome`, and
// says there whether all are finished now.
void train_folds(Model& whole, const Plan& plan, TrainingOutcome& outcome);

// The scores that each of those folds had, and the videos that it was tested on.
Printout scores_by_fold(Model& whole, const RunFolder& run);

// Throws InputError unless the runs and files that `run` started from are as they were.
void require_same_start(const Model& model, const RunFolder& run);

// For Model::fit: the phase that trains its network. It is rated on held-out videos by its task's score.
// If `samples_of` can make samples of those videos, the log has their loss too.
Phase network_phase(Model& model, const Plan& plan, Learner& learner, Samples samples, Schedule schedule,
                    const std::function<Samples(const Dataset&)>& samples_of = {});

// The subset that rates the epochs, and the one that thresholds are chosen on, which is never the test's.
const Dataset& rated_subset(const Plan& plan, const TrainingSettings& settings);
inline const Dataset& tuning_subset(const Plan& plan) {
  return plan.val.videos.empty() ? plan.train : plan.val;
}

// A new run's config.json: the model's, with the digests of the runs and files that it starts from, and
// where each setting came from.
Json new_config(Model& model);

// The most that a run of this many parameters holds on the disk:
// the weights, and two checkpoints while one replaces the other.
double disk_bytes_for(int64_t parameters);

// Writes model.safetensors, the last file of a run, and removes the checkpoint of a finished one.
void write_weights(const RunFolder& run, const TensorMap& weights, const TrainingOutcome& outcome);

TrainingOutcome outcome_of_finished(const RunFolder& run);

}  // namespace fg
