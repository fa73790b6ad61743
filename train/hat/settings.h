// Everything that --set can change in a HAT run. The presets are the published EGTEA settings.
#pragma once

#include "models/hat/config.h"
#include "train/loop.h"
#include "train/settings.h"

namespace fg::hat {

struct RunSettings : Settings {
  void validate() const override;

  bool online() const { return postprocess == "osn"; }
  bool has_test_subset() const { return test_subset != "none"; }

  Config config;
  LoopOptions loop;
  int64_t lr_step = 3;
  double lr = 1e-4, history_lr = 1e-6, weight_decay = 1e-4;
  bool standardize = false;
  std::string keep_epoch = "last", postprocess = "osn", train_subset = "train", test_subset = "test";
  std::vector<double> tious = {0.1, 0.2, 0.3, 0.4, 0.5};
  double step_seconds = 0;  // 0: not known yet

 protected:
  std::vector<Setting> table() override;
};

}  // namespace fg::hat
