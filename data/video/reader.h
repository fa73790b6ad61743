// Frames from first to last at a fixed rate, from a recording or from a stream.
#pragma once

#include "data/video/decoder.h"

namespace fg {

bool is_url_or_camera(const std::string& source);

// A URL, a camera, or "-" for standard input.
class VideoStream {
 public:
  explicit VideoStream(std::string address) : address_(std::move(address)) {}

  std::string name() const { return address_ == "-" ? "standard input" : address_; }

  // Whether it goes on without us. A pipe waits, and so does a file that is served over HTTP.
  // Ask once a frame has been read.
  bool is_live();

  // A live source cannot be asked again, so its damage is not refused. The reader sets this instead, for each
  // frame that stands in for a lost one.
  bool lost_frames = false;

 private:
  friend class FrameReader;

  std::string address_;
  std::shared_ptr<VideoDecoder> decoder_;
  std::optional<bool> is_live_;
};

// Frame k is the picture on show at (k + 0.5) / rate seconds. With a `side`, it is squeezed to that square.
class FrameReader {
 public:
  FrameReader(const Recording& recording, double rate, int64_t side = 0);  // a folder must have its rate
  FrameReader(VideoStream* stream, double rate, int64_t side = 0);

  // Nothing at the end. Throws InputError if the source is unreadable, damaged or cut short.
  std::optional<Image> next();

 private:
  void start_decoder(const std::string& address);
  void check_picture(double seconds);
  void check_end(double seconds) const;

  Recording source_;
  VideoStream* stream_ = nullptr;
  double rate_;
  int64_t side_, count_ = 0;
  bool in_damage_ = false;
  std::shared_ptr<VideoDecoder> decoder_;
};

}  // namespace fg
