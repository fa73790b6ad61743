// Some videos, with their features or their frames.
#pragma once

#include "train/inputs/rows.h"
#include "train/tasks/model_settings.h"

namespace fg {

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
Dataset open_dataset(RowRequest request, Use use, std::vector<Video> videos, ModelSettings& settings);

}  // namespace fg
