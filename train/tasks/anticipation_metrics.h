// The metrics of EPIC-Kitchens and EGTEA. docs/sgear.md defines each.
#pragma once

#include "data/json.h"
#include "train/tasks/anticipation_scores.h"

namespace fg {

// The object that `eval` prints. A labelled segment of the subset that `scores` lacks counts as dropped.
Json score_anticipation(const ActionScores& scores, const Annotations& annotations, const std::string& subset,
                        double tau_a);

// Such an object for reading, with its "sweep", "dense" and "skipped_stages" if it has them.
std::string anticipation_table(const Json& metrics);

}  // namespace fg
