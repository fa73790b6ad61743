// A trained model on one subset's videos.
#pragma once

#include "train/sgear/run.h"
#include "train/tasks/anticipation_scores.h"

namespace fg::sgear {

class Predictor {
 public:
  // These must outlive it. Unless a plan has done so, it looks in `unchecked` for the frames of each clip.
  Predictor(const TrainedModel& model, const Loader& loader, std::span<const Track> tracks,
            const Media* unchecked = nullptr);

  // The logits of each segment from tau_a before it.
  // A roll-out makes up for the difference to the tau_a of training.
  SampleLogits logits(double tau_a, bool roll_out = false) const;

  // [clips, ...] on the CPU: what `pick` takes from the output, averaged over the crops.
  Tensor run(std::span<const Clip> clips, int64_t steps,
             const std::function<Tensor(const Output&)>& pick) const;

  // Anticipation of every frame that follows the first 20% and 30% of each video (Abu Farha et al., CVPR
  // 2018).
  Json dense() const;

 private:
  const RunConfig& config_;
  Network network_;
  const Loader& loader_;
  std::span<const Track> tracks_;
  const Media* unchecked_;
};

// A subset of the run's data, opened and checked.
struct OpenSubset {
  OpenSubset(TrainedModel& model, const Annotations& annotations, const std::string& subset, Device device);
  OpenSubset(const OpenSubset&) = delete;
  OpenSubset& operator=(const OpenSubset&) = delete;

  Media media;
  Loader loader;
  Predictor predictor;
};

}  // namespace fg::sgear
