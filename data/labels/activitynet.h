// The JSON layouts of ActivityNet, which most work on action detection uses. docs/data.md shows both.
#pragma once

#include "data/json.h"
#include "data/labels/labels.h"

namespace fg {

Annotations read_activitynet(const Path& path, const LabelOptions& options, Faults& faults);
Results read_results(const Path& path);  // throws one InputError that lists every fault

void write_annotations(const Path& path, const std::vector<Video>& videos);
void write_results(const Path& path, const Results& results);

Json record_of(const Detection& detection);
Json results_file(Json records_by_video);

}  // namespace fg
