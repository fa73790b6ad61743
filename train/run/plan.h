// From what the user asked for to checked data and complete settings. Nothing here writes into the run.
#pragma once

#include "train/inputs/rows.h"

namespace fg {

class Model;

struct TrainingRequest {
  Path run;
  bool resume = false, overwrite = false;
  DataPlaces data;  // when resuming, only what has moved
  std::string recipe;
  std::vector<std::string> assignments;
  Path init;
  std::vector<Path> prototypes;
  Path last_epoch_run;  // if set, a run that keeps the last epoch is branched off into this folder
  int64_t max_steps = INT64_MAX;
  Device device = Device::cpu;
};

struct Plan {
  bool has_checkpoint() const { return request.resume && fs::exists(run.checkpoint()); }

  TrainingRequest request;
  RunFolder run;
  Subsets subsets = {};
  Dataset train = {}, val = {}, test = {};  // the last two may be empty
  bool is_rehearsal = false;  // if so, the model is thrown away, and must write nothing into the run
};

// Takes `model` through the steps before training, up to count_samples.
Plan make_plan(Model& model, const TrainingRequest& request, Use use = Use::training);

// A detector learns from every step of a video, so its subsets cannot share one, as lists of samples may.
void require_whole_videos(const Annotations& annotations);

// Throws InputError, with the first difference, unless the two lists are equal.
void require_same_classes(const std::vector<ActionClass>& a, const Path& a_source,
                          const std::vector<ActionClass>& b, const Path& b_source);

}  // namespace fg
