// The features or the frames of some videos, opened and checked.
#pragma once

#include "data/video/frames.h"
#include "train/inputs/dataset.h"
#include "train/sgear/clips.h"

namespace fg::sgear {

struct Media {
  std::vector<Track> tracks;          // one for each video, in their order
  std::vector<Array> features;        // on the feature path
  std::vector<Recording> recordings;  // on the frames path
};

// Finds step_seconds and feature_dim for a new model. A trained one must agree with the files.
Media open_media(RowRequest request, Use use, std::vector<Video> videos, RunSettings& settings);

// For a database of features. Throws InputError if it lacks a frame of a clip, and the few before it.
void report_missing_rows(const Media& media, std::span<const Clip> clips);

}  // namespace fg::sgear
