// What ffmpeg's log says of a video: when its frames were shown, and where it is damaged.
//
// ffmpeg goes on past damage. It paints over a broken frame, and shows the last good one in place of those
// that it lost. A pause between frames proves nothing by itself, since phones and screen recorders leave out
// frames on purpose, and nor does a complaint, since many are harmless. Both together do.
#pragma once

#include <optional>
#include <string>
#include <vector>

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

}  // namespace fg
