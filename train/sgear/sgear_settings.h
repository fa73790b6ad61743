// Everything that --set can change in an S-GEAR run.
// The presets are the published EPIC-Kitchens-100 settings.
#pragma once

#include "models/sgear/config.h"
#include "train/model_settings.h"

namespace fg::sgear {

struct RunSettings : TrainingSettings {
  RunSettings() : TrainingSettings({kAnticipation}) {
    width_key = "feature_dim";
    loop = {.batch_size = 3, .epochs = 50};
  }

  void complete() override;
  void validate() const override;

  bool reads_frames() const override { return config.from_frames(); }
  bool recognizes() const { return tau_a < 0; }  // the window ends inside the action
  bool has_backbone() const { return backbone != "none"; }
  int64_t cache_bytes() const;

  Config config;

  std::string optimizer = "sgd";
  double lr = 1e-4, momentum = 0.9, weight_decay = 1e-5, warmup_epochs = 20;
  bool nesterov = false;

  double frame_rate = 1, tau_o = 15;
  std::vector<int64_t> shifts = {0};  // of each training window, in rows or in the video's own frames
  bool standardize = false;

  std::string backbone = "none";
  int64_t resize_min = 384, resize_max = 425, resize_eval = 388, crops = 3;
  bool flip = true;
  std::vector<double> pixel_mean = {0.5, 0.5, 0.5}, pixel_std = {0.5, 0.5, 0.5};
  double motion = 0;     // the share of motion, against appearance, in what the ViT sees
  int64_t cache_mb = 0;  // 0: a quarter of the machine's memory

 protected:
  std::vector<Setting> own_table() override;
};

}  // namespace fg::sgear
