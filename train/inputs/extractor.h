// From video to rows of features. Row i covers [i, i + 1) steps, and depends on no later frame.
#pragma once

#include "data/video/decoder.h"
#include "data/video/image.h"
#include "train/model_settings.h"
#include "train/pretrained/pretrained.h"

namespace fg {

// How features are made under these settings.
Json extractor_description(const TrainingSettings& settings);

// The part of each frame that these settings show a model. Throws InputError if they are malformed.
Framing framing_of(const TrainingSettings& settings);

// The size of the frames that most of `recordings` have, unless the settings know one that suits their crop.
void choose_frame_size(const std::vector<Recording>& recordings, TrainingSettings& settings);

// Frames each as the settings say, with a warning if some have another shape.
void frame_recordings(std::span<Recording> recordings, const TrainingSettings& settings);

// What --backbone names, as the setting `extractor` stores it.
std::string extractor_named(const std::string& backbone);

// Appearance, from a backbone or as a few colours, and then the motion cues.
class Extractor {
 public:
  // Throws InputError if `settings` have the digest of another backbone.
  Extractor(const TrainingSettings& settings, Device device);

  int64_t width() const;
  int64_t image_size() const { return side_; }

  // For the setting extractor_digest. It ends in a size, such as "-112px", unless that is the extractor's
  // own.
  const std::string& digest() const { return digest_; }

  // The frames that it takes in a second, each squeezed to a square of image_size().
  double frame_rate() const { return static_cast<double>(frames_per_row_) / step_seconds_; }

  // It takes the frames of one video, and gives a row after the last frame of each step. A row that will be
  // `skipped` repeats the last appearance, to save time.
  using Rows = std::function<std::optional<std::vector<float>>(const Image& frame, bool skipped)>;
  Rows rows() const;

  void write(const Recording& recording, const Path& npy_file) const;

 private:
  std::vector<float> appearance(const Image& frame) const;

  std::string digest_ = "none";
  double step_seconds_;
  bool motion_cues_;
  int64_t frames_per_row_ = 1, side_;
  std::optional<FrameEncoder> encoder_;
};

// The folder that `extract` writes:
//   <video>.npy             the features
//   extractor.json          how all of them were made
//   .sources/<video>.json   what each was made from
class ExtractionFolder {
 public:
  explicit ExtractionFolder(Path path) : path_(std::move(path)) {}

  // Nothing if foregrad did not extract these features.
  std::optional<Json> description() const;
  Path description_file() const { return path_ / "extractor.json"; }

  // A key of the description by which the features are not what `settings` would give.
  std::optional<std::string> difference_from(const TrainingSettings& settings) const;

  // For readers. Each throws InputError. A video that is no longer where it was does not count as replaced.
  void require_made_as(const TrainingSettings& trained) const;
  void require_no_replaced_video(const std::vector<Path>& feature_files) const;

  // Of a video's features. They are `unknown` if they are absent, or nothing says what they were made from.
  // Throws InputError if they are those of another video of the same name.
  enum class State { unknown, replaced, current };
  State state_of(const Path& video, double folder_rate) const;

  void describe(const TrainingSettings& settings) const;
  void add(const Recording& recording, const Extractor& extractor) const;
  void remove_features_of(const Path& video) const;

 private:
  Path features_file(const std::string& name) const { return path_ / (name + ".npy"); }
  Path source_file(const std::string& name) const { return path_ / ".sources" / (name + ".json"); }
  Path resolved(const Json& relative) const;

  Path path_;
};

}  // namespace fg
