// The steps of one input, in the form that a model reads.
#pragma once

#include <istream>

#include "train/inputs/extractor.h"
#include "train/tasks/listener.h"

namespace fg {

// The next step, or nothing at the end. In a `hurry` it may save work on a step that will be skipped.
using Feed = std::function<std::optional<Step>(bool hurry)>;

class Feeds {
 public:
  Feeds(const LiveModel& model, Device device) : model_(model), device_(device) {}

  Feed of_file(const Path& path);        // features, a video, or a folder of frames
  Feed of_stream(VideoStream& stream);   // which must outlive the feed
  Feed of_text(std::istream& in) const;  // a row of numbers on each line

 private:
  template <class VideoSource>
  Feed of_video(const VideoSource& source);

  const LiveModel& model_;
  Device device_;
  std::optional<Extractor> extractor_;
};

}  // namespace fg
