// The settings of a model: its own, those of its task, and those that all training has.
#pragma once

#include "train/inputs/input_settings.h"

namespace fg {

inline constexpr const char *kDetection = "detection", *kAnticipation = "anticipation";

struct ModelSettings : TrainingSettings {
  // A model that can do several tasks gets the setting `task`. The first is its default.
  explicit ModelSettings(std::vector<std::string> its_tasks) : tasks(std::move(its_tasks)), task(tasks[0]) {}

  void validate() const override;
  virtual void complete() {}  // fills in the presets that depend on other settings

  bool detects() const { return task == kDetection; }
  int64_t width() const { return to_json().at(width_key); }  // of a row of features

  virtual bool reads_frames() const { return false; }  // in place of rows of features
  virtual bool online() const { return true; }         // if not, it answers only when the video ends

  std::vector<std::string> tasks;
  std::string task;
  std::string width_key = "feat_dim";

  std::vector<double> tious = {0.1, 0.2, 0.3, 0.4, 0.5};
  double report_threshold = 0;  // 0: training chooses it

  double tau_a = 1;  // seconds from the end of what is seen to the action
  std::string rated_by = "top1";

 protected:
  // The model's own. The data decide two of them: "num_classes", and that named by `width_key`.
  virtual std::vector<Setting> own_table() { return {}; }

 private:
  std::vector<Setting> table() final;
};

}  // namespace fg
