// Everything that --set can change in a HAT run. The presets are the published EGTEA settings.
#pragma once

#include "models/hat/config.h"
#include "train/model_settings.h"

namespace fg::hat {

struct RunSettings : TrainingSettings {
  RunSettings() : TrainingSettings({kDetection}) {}

  void validate() const override;

  double proposal_unit(double step) const { return suppress_in_steps ? 1 : step; }
  bool online() const override { return postprocess == "osn"; }

  Config config;

  int64_t lr_step = 3;
  double lr = 1e-4, history_lr = 1e-6, weight_decay = 1e-4;
  bool standardize = false, choose_osn_threshold = false;
  // The released overlap takes two intervals to span at least one unit, which is a second or a step.
  bool suppress_in_steps = false;
  std::string postprocess = "osn";

 protected:
  std::vector<Setting> own_table() override;
};

}  // namespace fg::hat
