// From video to rows of features. Row i covers [i, i + 1) steps, and depends on no later frame.
#pragma once

#include "data/video/cues.h"
#include "data/video/reader.h"
#include "models/vit.h"
#include "train/inputs/input_settings.h"

namespace fg {

// How features are made under these settings.
Json extractor_description(const TrainingSettings& settings);

// What --backbone names, as the setting `extractor` stores it.
std::string extractor_named(const std::string& backbone);

// Appearance, from a pretrained ViT or as a few colours, and then the motion cues.
class Extractor {
 public:
  // Throws InputError if `settings` have the digest of another ViT.
  Extractor(const TrainingSettings& settings, Device device);

  int64_t width() const;
  const std::string& digest() const { return digest_; }  // for the setting extractor_digest

  // The rows of one source, one by one. A row that will be `skipped` repeats the last appearance, to save
  // time.
  using Rows = std::function<std::optional<std::vector<float>>(bool skipped)>;
  template <class VideoSource>
  Rows rows_of(const VideoSource& source) const {
    return rows_from(FrameReader(source, static_cast<double>(frames_per_row_) / step_seconds_, side_));
  }

  void write(const Recording& recording, const Path& npy_file) const;

 private:
  Rows rows_from(FrameReader frames) const;
  std::vector<float> appearance(const Image& frame) const;

  std::string digest_ = "none";
  double step_seconds_;
  bool motion_cues_;
  int64_t frames_per_row_ = 1, side_ = 64;
  std::optional<Vit> vit_;
  Tensor pixel_mean_, pixel_std_;
};

}  // namespace fg
