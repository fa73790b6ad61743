// The folder that `extract` writes:
//   <video>.npy             the features
//   extractor.json          how all of them were made
//   .sources/<video>.json   what each was made from
#pragma once

#include "train/inputs/extractor.h"

namespace fg {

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
