// The files that the EPIC-Kitchens anticipation challenges take.
#pragma once

#include "data/json.h"
#include "train/tasks/anticipation_scores.h"

namespace fg {

// One JSON file of a submission, with an entry for every segment of `videos`; one that `scores` lacks gets
// zeros. EPIC-100 needs its three `supervision_levels`. Without them the file is in EPIC-55's form.
std::string submission_file(const ActionScores& scores, const std::vector<ActionClass>& classes,
                            const std::vector<Video>& videos, const std::vector<int64_t>& supervision_levels);

}  // namespace fg
