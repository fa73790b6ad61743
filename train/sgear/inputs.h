// What S-GEAR sees: its settings, the clips before each action, and their tensors.
#pragma once

#include "data/labels/annotations.h"
#include "data/video/image.h"
#include "data/video/recording.h"
#include "models/sgear/network.h"
#include "train/inputs/rows.h"
#include "train/linear/regression.h"
#include "train/sgear/order.h"

namespace fg::sgear {

// Everything that --set can change in an S-GEAR run.
// The presets are the published EPIC-Kitchens-100 settings.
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
  double feature_mix = 0;  // ours

  std::string backbone = "none";
  int64_t resize_min = 384, resize_max = 425, resize_eval = 388, crops = 3;
  std::vector<double> pixel_mean = {0.5, 0.5, 0.5}, pixel_std = {0.5, 0.5, 0.5};
  double motion = 0;     // the share of motion, against appearance, in what the ViT sees
  int64_t cache_mb = 0;  // 0: a quarter of the machine's memory

 protected:
  std::vector<Setting> own_table() override;
};

// Which frames the model sees before each action, and their labels.

// A video as a sequence of frames, or of rows of features.
struct Track {
  double end_of(int64_t frame) const { return static_cast<double>(frame + 1) / clock.rate + clock.delay; }

  Video video;
  int64_t frames;
  Clock clock;
  int64_t source = 0;  // its place in the Dataset
};

// Ours: what is kept of all the rows so far.
struct Recollection {
  Tensor means;     // [1, 4 D]: the last row, and three running means
  Tensor expected;  // [1, K]: the log-probability of each coming action, by the order of actions alone
};

// Follows one video.
class Memory {
 public:
  // `order` must outlive it. If it is empty, nothing is expected.
  Memory(const Network& network, const Standardizer& standardizer, const ActionOrder& order,
         const Clock& clock);

  Recollection add(const std::vector<float>& row);

 private:
  RowMemory means_;
  std::optional<OrderFilter> filter_;
  Tensor weight_, bias_;  // the network's classifier of single steps, on the CPU
};

struct Clip {
  int64_t source;
  std::vector<int64_t> frames, past_labels = {};  // [T] each
  int64_t label = -1;                             // the coming action. Any label is -1 if there is none
  const Segment* segment = nullptr;
  Recollection memory = {};  // at its last frame, if the network remembers
};

// Gives each clip its memory, in one pass over the rows of each video.
void remember(const Dataset& media, const Network& network, const Standardizer& standardizer,
              const ActionOrder& order, std::span<Clip> clips);
Recollection memory_of(std::span<const Clip> clips);  // with a row for each clip

// Of the segments under way at `time`, that whose middle is nearest.
int64_t label_at(double time, const std::vector<Segment>& segments, const ClassNumbers& classes,
                 bool released = false);

// Of the track's frames between two of a window.
inline int64_t window_stride(const Track& track, const RunSettings& settings) {
  return std::max<int64_t>(std::llrint(track.clock.rate / settings.frame_rate), 1);
}

// The T frames of a window whose last is `last`.
std::vector<int64_t> window_frames(const Track& track, int64_t last, double end_seconds,
                                   const RunSettings& settings);

// A clip for each segment and each of `shifts`. Its window ends tau_a before the segment starts. A segment
// that leaves no whole frame to observe, or whose window lies past the end of the video, has none. The clips
// point into `tracks`. Throws InputError if there are none, or if the track ends before its video does.
std::vector<Clip> cut_clips(std::span<const Track> tracks, const ClassNumbers& classes,
                            const RunSettings& settings, const std::vector<int64_t>& shifts = {0});

// For a database of features. Throws InputError if it lacks a frame of a clip, and the few before it.
void report_missing_rows(const Dataset& media, std::span<const Clip> clips);

// From clips to the tensor that the network reads.
class Loader {
 public:
  // Reads the end of every recording.
  // If the network's ViT is frozen, the loader runs it, once for each frame.
  Loader(const RunSettings& settings, const Dataset& media, Standardizer standardizer,
         const Network& network);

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
  const Dataset& media_;
  Standardizer standardizer_;
  std::optional<Vit> frozen_vit_;
  std::shared_ptr<FrameStore> store_;
  std::shared_ptr<Cache<Place, Tensor>> token_cache_;
};

}  // namespace fg::sgear
