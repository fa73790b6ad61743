// One run of the ffmpeg program, which gives the pictures of a video at an even rate.
#pragma once

#include "data/process.h"
#include "data/video/decoding_log.h"
#include "data/video/recording.h"

namespace fg {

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

}  // namespace fg
