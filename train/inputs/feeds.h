// The steps of one input, in the form that a model reads.
#pragma once

#include <istream>

#include "data/stores/standardizer.h"
#include "train/inputs/extractor.h"
#include "train/model.h"

namespace fg {

// The next step, or nothing at the end. It may save work on a step that is `skipped`.
using Feed = std::function<std::optional<Step>(bool skipped)>;

class Feeds {
 public:
  Feeds(Model& model, Device device);

  Feed of_file(const Path& path);        // features, a video, or a folder of frames
  Feed of_stream(VideoStream& stream);   // which must outlive the feed
  Feed of_text(std::istream& in) const;  // a row of numbers on each line

 private:
  template <class VideoSource>
  Feed of_video(const VideoSource& source);

  const TrainingSettings& settings_;
  int64_t width_;  // of a row; 0 if the model reads frames
  UnitCheck units_;
  Device device_;
  std::optional<Extractor> extractor_;
};

}  // namespace fg
