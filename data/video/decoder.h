// Decoding a video with the ffmpeg program.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/process.h"
#include "data/video/recording.h"

namespace fg {

// Whether a container, by ffmpeg's name for it, is made for broadcast. Such a video may begin between two key
// frames and end within a frame, has no index to seek by, and never pauses.
bool is_broadcast(const std::string& format);

struct Damage {
  double from, to;  // seconds
  std::string cause;
};

class DecodingLog {
 public:
  // A filter that logs the time of each frame that passes it. It needs `-v repeat+level+info`.
  static constexpr const char* kTimesFilter = "select='print(t,32);1'";

  // The video is wanted from `start` seconds on. Its frame `rate` is 0 if that is not known.
  DecodingLog(double start, double rate) : start_(start), rate_(rate) {}

  void take_lines(std::string& log);  // and leaves one that is not yet whole

  // The first damage that begins by this time, which ffmpeg has given a picture for.
  std::optional<Damage> damage_by(double seconds) const;
  void forget_before(double seconds);  // for a live source, which goes on past its damage

  bool ended_early() const;  // to ask once ffmpeg has ended

  std::string format;
  std::optional<double> duration, first_time;
  std::string complaint;        // the last one that counts
  bool is_rotated = false;      // its pictures are turned to be shown
  bool changes_format = false;  // their size or their kind of pixels, midway

 private:
  void add_line(const std::string& line);
  void add_frame(double seconds);
  void add_complaint(const std::string& message);
  double frame_seconds() const;

  double start_, rate_, last_time_ = 0, complaint_time_ = 0;
  int64_t frames_ = 0;
  std::vector<Damage> damage_;
};

// One run of the ffmpeg program, which gives the pictures of a video at an even rate.
class VideoDecoder {
 public:
  struct Job {
    double rate, start = 0;                 // of the pictures: so many a second, from this second on
    std::string filters = {};               // applied to those, each after a comma
    std::vector<std::string> seeking = {};  // ffmpeg's options for its input
    std::string address = {};               // of a stream, or "-" for standard input
  };

  // For a stream, `video` has only a name.
  VideoDecoder(const Recording& video, const Job& job);

  std::optional<Image> next();  // nothing at the end
  bool failed() const { return status_.value_or(0) != 0; }
  std::optional<Damage> damage_by(double seconds) const;  // as in the log, but for a ragged end

  // Each throws InputError, which names the video.
  void require_whole_by(double seconds) const;
  [[noreturn]] void refuse_as_cut_at(double seconds) const;

  void report_harmless_complaint() const;

  DecodingLog log;

 private:
  std::optional<Image> read_picture();

  std::string name_, unread_log_;
  double ragged_from_;         // seconds
  std::optional<int> status_;  // once ffmpeg has ended
  Process ffmpeg_;
};

// Recording::decode for a file.
void decode_video(const Recording& video, const std::vector<int64_t>& wanted,
                  const std::function<void(int64_t, Image)>& use);

// Frames from first to last at a fixed rate, from a recording or from a stream.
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

  Framing framing;  // as in a Recording

 private:
  friend class FrameReader;

  std::string address_;
  std::shared_ptr<VideoDecoder> decoder_;
  std::optional<bool> is_live_;
};

// Frame k is the picture on show at (k + 0.5) / rate seconds. It is framed as its source says. With a
// `side`, it is then squeezed to that square.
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
