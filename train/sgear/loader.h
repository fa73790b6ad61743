// From clips to the tensor that the network reads.
#pragma once

#include "data/stores/standardizer.h"
#include "data/video/pixels.h"
#include "models/sgear/network.h"
#include "train/sgear/media.h"

namespace fg::sgear {

class Loader {
 public:
  // Reads the end of every recording.
  // If the network's ViT is frozen, the loader runs it, once for each frame.
  Loader(const RunSettings& settings, const Media& media, Standardizer standardizer, const Network& network);

  // [B, T, ...] on the CPU. Each clip has a random size, crop and flip.
  Tensor for_training(std::span<const Clip> clips) const;

  // What `pick` takes from the network's output for one batch, averaged over the crops, on the CPU.
  Tensor run(const Network& network, std::span<const Clip> clips, int64_t steps,
             const std::function<Tensor(const Output&)>& pick) const;

  // The side that frames shrink towards.
  int64_t frame_side() const { return std::max(settings_.resize_max, settings_.resize_eval); }

  void decode(std::span<const Clip> clips) const;  // into the cache, on any thread

  // Decodes these clips now if the cache can keep them, so that a damaged frame is found before training.
  void preload(std::span<const Clip> clips) const;

 private:
  using Place = std::pair<int64_t, int64_t>;  // a source and a frame

  Tensor for_evaluation(std::span<const Clip> clips, int64_t crop) const;
  int64_t crops() const { return store_ && !frozen_vit_ ? settings_.crops : 1; }
  Tensor features(std::span<const Clip> clips) const;
  Tensor pixels(const Clip& clip, const View& view) const;
  Tensor tokens(const Clip& clip) const;
  std::map<int64_t, Frame> decoded(const Clip& clip) const;
  int64_t frame_before(int64_t source, int64_t frame) const;
  int64_t kept_tokens() const {
    return settings_.config.tca_depth > 0 ? settings_.config.vit().num_tokens() : 1;
  }

  RunSettings settings_;
  const Media& media_;
  Standardizer standardizer_;
  std::optional<Vit> frozen_vit_;
  std::shared_ptr<FrameStore> store_;
  std::shared_ptr<Cache<Place, Tensor>> token_cache_;
};

}  // namespace fg::sgear
