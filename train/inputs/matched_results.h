// Results from a file, matched with the subset that they are scored on.
#pragma once

#include "train/inputs/scored_subset.h"

namespace fg {

// The results for the videos of `subset`, in its spelling of videos and classes. Those for its other subsets,
// and those that `options` leaves out, are dropped. `model_classes` are those of the detector, if it is
// known. Throws InputError if the results seem to be of other videos or classes.
Results matched_results(const Results& results, const Path& file, const ScoredSubset& subset,
                        const LabelOptions& options, const std::vector<std::string>& model_classes);

// The videos of `subset` that `results` do not name.
std::vector<std::string> absent_videos(const Results& results, const ScoredSubset& subset);

}  // namespace fg
