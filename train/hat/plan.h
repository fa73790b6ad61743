// From what the user asked for to checked data and complete settings. Nothing here writes a file.
#pragma once

#include "train/hat/run.h"
#include "train/request.h"

namespace fg::hat {

struct Plan {
  RunConfig config;
  Dataset train, test;  // `test` is empty if there is nothing to score
  Actions actions;      // of `train`
};

Plan plan_new_run(const TrainingRequest& request);
Plan plan_resumed_run(const TrainingRequest& request);

}  // namespace fg::hat
