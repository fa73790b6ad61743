// The JSON layouts of ActivityNet, which most work on action detection uses. docs/data.md shows both.
#pragma once

#include "data/annotations.h"

namespace fg {

struct Detection : Segment {
  double score;
  std::optional<double> gentime;  // when it was reported
};

// By video, in the order of the file.
using Results = std::vector<std::pair<std::string, std::vector<Detection>>>;

// The readers throw one InputError that lists every fault.
Annotations read_annotations(const Path& path);
Results read_results(const Path& path);

void write_annotations(const Path& path, const std::vector<Video>& videos);
void write_results(const Path& path, const Results& results);

}  // namespace fg
