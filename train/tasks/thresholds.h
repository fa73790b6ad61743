// The scores from which a detector reports: one for all classes, and their own for classes with many actions.
#pragma once

#include "train/model.h"

namespace fg {

// Chooses the thresholds with the best F1 on `known`, unless the model has one already.
// `source` says what those videos are: "held_out", or "training" if the model has learnt from them.
void choose_report_threshold(Model& model, const Dataset& known, const std::string& source = "held_out");

// The last step of training. It chooses on the validation subset, or in a rehearsal, or else on the training
// subset. Returns false if the rehearsal was stopped before its end.
bool settle_thresholds(Model& model, Loop& loop, const Plan& plan);

// The precision, recall and F1 of what a run reports, and what its training promised.
Printout reported_scores(const std::vector<Video>& truth, const Results& results,
                         const TrainingSettings& settings);

}  // namespace fg
