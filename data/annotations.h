// Labelled intervals of videos, as the file gives them: unsorted, overlapping, perhaps past the end.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/files.h"

namespace fg {

struct Segment {
  double start, end;  // seconds
  std::string label;
};

struct Video {
  std::string name, subset;
  std::optional<double> duration;
  std::vector<Segment> segments;
};

struct Annotations {
  // The labels of all subsets, in byte order. A class's number is its place here.
  std::vector<std::string> classes() const;

  // Letter case is ignored, and train/training, val/valid/validation and test/testing are equal. Failing
  // that, `name` may be a part of one subset's name. Throws InputError if no video is in it.
  std::vector<Video> subset(const std::string& name) const;

  Path path;
  std::vector<Video> videos;
};

// Throws InputError if none of the videos has a segment.
void require_segments(const std::vector<Video>& subset, const Path& file);

}  // namespace fg
