// The settings that every model has: how to read the data, how to split them, and the loop's.
#pragma once

#include "data/labels/clock.h"
#include "data/labels/labels.h"
#include "train/run/loop.h"
#include "train/run/settings.h"

namespace fg {

struct TrainingSettings : Settings {
  void validate() const override;

  Clock clock() const { return Clock::every(step_seconds, window_seconds); }

  LoopOptions loop;
  LabelOptions labels;
  std::string train_subset = "train", val_subset = "none", test_subset = "test", keep_epoch = "last";
  double test_share = 0.2, val_share = 0;  // of the groups, where subsets are drawn
  int64_t split_seed = 0;

  double step_seconds = 0;                // of a row, or of a frame. 0: not known yet
  double window_seconds = 0;              // of the clip that a row covers. 0: one step
  bool stretch_rows = false;              // over each video's duration
  std::string extractor = "none";         // what made the features from videos: "light", or a pretrained ViT
  std::string extractor_digest = "none";  // of that ViT, which may since have been moved or replaced
  bool motion_cues = true;
  double folder_rate = 0;  // frames a second in folders of frames

 protected:
  std::vector<Setting> table() override;
};

// The keys that say how to read labels. Any command that reads them may change these.
std::vector<std::string> label_keys();

}  // namespace fg
