// Everything that --set can change in a HAT run. The presets are the published EGTEA settings.
#pragma once

#include "models/hat/config.h"
#include "train/inputs/input_settings.h"

namespace fg::hat {

struct RunSettings : TrainingSettings {
  void validate() const override;

  double proposal_unit(double step) const { return suppress_in_steps ? 1 : step; }
  bool online() const { return postprocess == "osn"; }

  Config config;

  int64_t lr_step = 3;
  double lr = 1e-4, history_lr = 1e-6, weight_decay = 1e-4;
  bool standardize = false, choose_osn_threshold = false;
  bool suppress_in_steps =
      false;  // the released overlap takes two intervals to span at least one unit: a second, or a step
  std::string postprocess = "osn";
  std::vector<double> tious = {0.1, 0.2, 0.3, 0.4, 0.5};
  double report_threshold = 0;  // 0: training chooses it

 protected:
  std::vector<Setting> table() override;
};

}  // namespace fg::hat
