// What a video and a class are. A reader gives names as its file writes them, and the rules here hold for
// every format.
#pragma once

#include "data/labels/labels.h"

namespace fg {

// Gives each video one entry under its plain name, each class one spelling and each segment an id.
// Then leaves out repeated segments, and what `options` excludes.
void resolve(Annotations& annotations, const LabelOptions& options, Faults& faults);

// Gives each video one entry under its plain name. Throws InputError if two paths have one name.
Results resolved(const Results& results, const Path& file);

// Keeps the first of the detections of a video that have the same times, label and score.
Results without_repeats(Results results, const Path& file);

void warn_of_repeats(const std::vector<std::string>& repeats, const Path& file);

}  // namespace fg
