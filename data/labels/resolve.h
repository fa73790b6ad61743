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

// Keeps the first of the segments of a video that have the same times and label.
void drop_repeats(std::vector<Video>& videos, const Path& file);

// Likewise, for detections that also have the same score.
void drop_repeats(Results& results, const Path& file);

}  // namespace fg
