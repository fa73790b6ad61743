// What `train`, `check` and `reproduce` share: the options that make a TrainingRequest.
#pragma once

#include "train/cli/command_line.h"
#include "train/inputs/extractor.h"
#include "train/run/plan.h"

namespace fg::cli {

class TrainingOptions {
 public:
  // The data, and what changes the settings.
  explicit TrainingOptions(CommandLine& line) : line_(line) {
    line.data_options(given.data);
    line.option("--backbone", backbone_, "NAME|DIR",
                "A pretrained ViT, DINOv2 or ResNet for the videos, such as facebook/dinov2-small");
    line.set_option("Change a setting. Training prints them all when it starts");
  }

  void add_recipe() {
    line_.option("--recipe", given.recipe, "NAME|FILE", "A paper's settings, or a JSON file of settings");
  }

  void add_start_and_stop() {
    line_.option("--max-steps", given.max_steps, 1, 1e15, "Stop after this many optimiser steps of a run");
    line_.option("--init", given.init, "RUN", "Start from this run's weights and model");
    line_.option("--prototypes", prototypes_, "RUN|FILE",
                 "Visual prototypes from a run, or language prototypes from a file");
  }

  // With --seed and --backbone as assignments.
  TrainingRequest request(const ModelKind& kind) const {
    TrainingRequest request = given;
    request.assignments = line_.assignments_with_seed();
    request.prototypes = {prototypes_.begin(), prototypes_.end()};
    request.device = line_.device;
    if (backbone_.empty()) return request;
    if (given.data.videos.empty()) throw InputError("--backbone needs --videos");
    request.assignments.push_back(kind.reads_frames && backbone_ != "light"
                                      ? "backbone=" + backbone_
                                      : "extractor=" + extractor_named(backbone_));
    return request;
  }

  TrainingRequest given;

 private:
  CommandLine& line_;
  std::string backbone_;
  std::vector<std::string> prototypes_;
};

// Success, or 128 plus the number of the signal that stopped training, as shells report that.
inline Status status_of_training() {
  return Interruption::received() == 0 ? kSuccess : static_cast<Status>(128 + Interruption::received());
}

}  // namespace fg::cli
