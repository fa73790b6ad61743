// From what the user asked for to checked data and complete settings. Nothing here writes into the run.
#pragma once

#include "train/hat/run.h"
#include "train/run/request.h"

namespace fg::hat {

struct Plan {
  RunConfig config;
  Dataset train = {}, val = {}, test = {};  // the last two may be empty
  Actions actions = {};                     // of `train`
  std::string summary = {};
};

Plan plan_new_run(const TrainingRequest& request);
Plan plan_resumed_run(const TrainingRequest& request);

}  // namespace fg::hat
