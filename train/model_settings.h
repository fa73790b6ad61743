// The settings of training: those of the data and the loop, those of a task, and a model's own.
#pragma once

#include "data/labels/clock.h"
#include "data/labels/labels.h"
#include "train/run/loop.h"
#include "train/run/settings.h"

namespace fg {

inline constexpr const char *kDetection = "detection", *kAnticipation = "anticipation";

inline constexpr const char* kTrialNote = "This is a trial on a few videos. Its scores are not real ones.\n";

// A model derives its settings from these, and names its tasks. The first is its default, and with several it
// gets the setting `task`.
struct TrainingSettings : Settings {
  TrainingSettings(std::vector<std::string> its_tasks = {kDetection})
      : tasks(std::move(its_tasks)), task(tasks[0]) {}

  void validate() const override;
  virtual void complete() {}  // fills in the presets that depend on other settings

  Clock clock() const { return Clock::every(step_seconds, window_seconds); }
  bool detects() const { return task == kDetection; }
  double threshold_of(const std::string& label) const;       // the least score that is reported
  int64_t width() const { return to_json().at(width_key); }  // of a row of features

  virtual bool reads_frames() const { return false; }  // in place of rows of features
  virtual bool online() const { return true; }         // if not, it answers only when the video ends

  // The side of the square to which the extractor squeezes a frame. 0: its own, which is not known yet.
  // A model that reads frames has this setting for itself.
  int64_t image_size() const { return to_json().at("image_size"); }

  LoopOptions loop;
  LabelOptions labels;
  std::string train_subset = "train", val_subset = "none", test_subset = "test", keep_epoch = "last";
  double test_share = 0.2, val_share = 0;  // of the groups, where subsets are drawn
  int64_t split_seed = 0;
  bool trial = false;    // if so, it is trained and scored on only a few videos of each subset
  bool baseline = true;  // whether the baseline model is trained and scored beside this one

  double step_seconds = 0;                // of a row, or of a frame. 0: not known yet
  double window_seconds = 0;              // of the clip that a row covers. 0: one step
  bool stretch_rows = false;              // over each video's duration
  std::string crop_axis = "none";         // of features with three axes: the one that is averaged
  std::string extractor = "none";         // what made the features from videos: "light", or a backbone
  std::string extractor_digest = "none";  // of that backbone, which may since have been moved or replaced
  bool motion_cues = true;
  double folder_rate = 0;  // frames a second in folders of frames

  // Frames of another shape are cropped to that of `frame_size`, which is "WIDTHxHEIGHT". With "any" they are
  // taken whole, and "auto" is not known yet.
  std::string frame_size = "auto";
  std::string crop = "none";  // "x,y,width,height"
  std::string trained_crop;   // no setting: what `crop` was, if it has been changed after training
  bool flip = false;          // whether training also sees the videos mirrored

  std::vector<std::string> tasks;
  std::string task;
  std::string width_key = "feat_dim";

  std::vector<double> tious = {0.1, 0.2, 0.3, 0.4, 0.5};
  double report_threshold = 0;  // 0: training chooses it
  bool rehearse = false;        // for that choice, train again with some videos held out
  Json thresholds = {};         // no setting, but the rest of that choice: "thresholds" in config.json

  double tau_a = 1;  // seconds from the end of what is seen to the action
  std::string rated_by = "top1";

 protected:
  // The model's own. The data decide two of them: "num_classes", and that named by `width_key`.
  virtual std::vector<Setting> own_table() { return {}; }

 private:
  std::vector<Setting> table() final;

  int64_t image_size_ = 0;
};

// The keys that say how to read labels. Any command that reads them may change these.
std::vector<std::string> label_keys();

}  // namespace fg
