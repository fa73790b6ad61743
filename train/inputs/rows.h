// The features of some videos, from files or extracted from the videos themselves, and how long a row lasts.
#pragma once

#include "data/array.h"
#include "data/video/recording.h"
#include "train/inputs/subsets.h"
#include "train/model_settings.h"

namespace fg {

struct RowRequest {
  const DataPlaces& places;
  Device device = Device::cpu;
  int64_t width = 0;           // if known
  bool trained = false;        // then the settings are fixed, and the files must agree with them
  bool counts_frames = false;  // as in Annotations
  double ahead = 0;            // how far past its rows a model may predict. If 0, it reads every row
};

// Settles the clock and the extractor in `settings`, and gives every video its clock and a duration.
std::vector<Array> open_rows(const RowRequest& request, std::vector<Video>& videos,
                             TrainingSettings& settings);

// For videos that are yet to be extracted:
// gives the median action six rows, if the videos have the frames for that.
void choose_extractor(const std::vector<Video>& videos, const std::vector<Recording>& recordings,
                      TrainingSettings& settings);

// The recordings of `videos`.
// A folder of frames gets its rate from `folder_rate`, or else from its duration, or else `otherwise`.
// Throws InputError if the first two contradict each other.
std::vector<Recording> timed_recordings(const Path& folder, const std::vector<Video>& videos,
                                        double folder_rate, double otherwise = 0);

// Of a database: the first that no earlier row stands in for.
std::optional<int64_t> first_missing_row(const Array& features);

// One clock for all videos, so that a row has the same time in every command. docs/time.md gives the rules.
// Finds step_seconds and window_seconds from the durations, or checks them against those, and gives every
// video its clock and a duration. Throws InputError, with their names, if videos do not fit that clock.
void set_clocks(const RowRequest& request, const std::vector<Array>& features, std::vector<Video>& videos,
                TrainingSettings& settings);

// Throws InputError if a subset's labels lie mostly outside its videos, or only in their first moments:
// both are what a wrong unit of time does. A model that looks `ahead` seconds needs no more of a video.
void require_labels_in_time(const std::vector<Video>& videos, const TrainingSettings& settings,
                            double ahead = 0);

// Some videos, with their features or their frames.
struct Dataset {
  Dataset part(size_t start, size_t count) const;

  // A step is labelled unless the annotations say that only other parts of its video were.
  bool is_labelled(size_t video, int64_t step) const;
  int64_t num_labelled_steps() const;

  std::vector<Video> videos;         // each with its clock and its duration
  std::vector<Array> features = {};  // [steps, width] for each video; none if the model reads frames itself
  size_t first = 0;                  // the place of videos[0] among those that were opened together
};

// What data are opened for. A check extracts nothing, so it may read only the size of the features.
// With a trained model, the settings are fixed and the files must agree with them.
enum class Use { check, training, trained_model };

// Settles the clock, the extractor and the width in `settings`.
Dataset open_dataset(RowRequest request, Use use, std::vector<Video> videos, TrainingSettings& settings);

}  // namespace fg
