// The features of some videos, from files or extracted from the videos themselves, and how long a row lasts.
#pragma once

#include "data/array.h"
#include "data/video/recording.h"
#include "train/inputs/subsets.h"
#include "train/model_settings.h"

namespace fg {

// What data are opened for. A check extracts nothing, so it may read only the size of the features.
// With a trained model, the settings are fixed and the files must agree with them.
enum class Use { check, training, trained_model };

struct RowRequest {
  bool trained() const { return use == Use::trained_model; }

  const DataPlaces& places;
  Use use = Use::training;
  Device device = Device::cpu;
  bool counts_frames = false;  // as in Annotations
  double ahead = 0;            // how far past its rows a model may predict. If 0, it reads every row
};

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
  std::vector<Array> features = {};  // [steps, width] for each video, or if the model reads frames itself:
  std::vector<Recording> recordings = {};
  size_t first = 0;  // the place of videos[0] among those that were opened together
};

// Settles the clock, the extractor and the width in `settings`.
Dataset open_dataset(const RowRequest& request, std::vector<Video> videos, TrainingSettings& settings);

}  // namespace fg
