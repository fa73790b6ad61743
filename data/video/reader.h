// Frames from first to last at a fixed rate, from a recording or from a live source.
#pragma once

#include "data/process.h"
#include "data/video/recording.h"

namespace fg {

bool is_url_or_camera(const std::string& source);

// Frame k is the picture on show at (k + 0.5) / rate seconds. With a `side`, it is squeezed to that square.
class FrameReader {
 public:
  FrameReader(const Recording& recording, double rate,
              int64_t side = 0);  // a folder must have been given its rate
  FrameReader(const std::string& source, double rate,
              int64_t side = 0);  // a URL, a camera, or "-" for standard input

  // Nothing at the end. Throws InputError if the source is unreadable or cut short.
  std::optional<Image> next();

 private:
  void start_ffmpeg(std::vector<std::string> input, bool reads_standard_input);

  Recording source_;
  double rate_;
  int64_t side_, count_ = 0;
  std::shared_ptr<Process> ffmpeg_;
};

}  // namespace fg
