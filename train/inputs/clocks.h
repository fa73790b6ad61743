// One clock for all videos of a run, so that a row has the same time in train, eval, predict and stream.
// docs/time.md gives the rules.
#pragma once

#include "data/array.h"
#include "train/inputs/input_settings.h"

namespace fg {

struct ClockRequest {
  Path data = {};              // for messages
  bool trained = false;        // then the settings are fixed, and the files must agree with them
  bool counts_frames = false;  // as in Annotations
  bool reads_every_row = true;
};

// Of a database: the first that no earlier row stands in for.
std::optional<int64_t> first_missing_row(const Array& features);

// Finds step_seconds and window_seconds from the durations, or checks them against those, and gives every
// video its clock and a duration. Throws InputError, with their names, if videos do not fit that clock.
void set_clocks(const ClockRequest& request, const std::vector<Array>& features, std::vector<Video>& videos,
                TrainingSettings& settings);

// Throws InputError if a subset's labels lie mostly outside its videos, or only in their first moments:
// both are what a wrong unit of time does. A model that looks `ahead` seconds needs no more of a video.
void require_labels_in_time(const std::vector<Video>& videos, const TrainingSettings& settings,
                            double ahead = 0);

}  // namespace fg
