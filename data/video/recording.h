// A video file, read through the ffmpeg and ffprobe programs, or a folder of numbered images.
#pragma once

#include <string>
#include <vector>

#include "data/labels/annotations.h"
#include "data/video/cache.h"
#include "data/video/framing.h"

namespace fg {

// Frame i, from 0, is the picture on show during [i, i + 1) / rate seconds. A file whose frames come at
// uneven times is resampled by their timestamps.
struct Recording {
  // Passes each of `wanted`, which ascend, to `use`.
  // Throws InputError, naming the file, if any cannot be read.
  void decode(const std::vector<int64_t>& wanted, const std::function<void(int64_t, Image)>& use) const;

  Region shown() const;  // the whole of its first picture, turned upright, in square pixels

  // Sets `framing`, and returns whether that cuts a picture of another shape.
  // Throws InputError if the region lies outside the picture.
  bool frame_as(const Framing& wanted);

  Path path;
  int64_t frames = 0;
  double rate = 0;                                // of a file
  std::vector<std::string> images;                // of a folder
  std::function<Image(int64_t frame)> live = {};  // in place of both, the latest frames of a stream

  // Of a file.
  int64_t width = 0, height = 0;  // of its first picture, as stored
  std::string format = {};        // ffmpeg's name for the container
  bool may_end_anywhere = false;  // it was written as a stream, so it has no length to fall short of
  bool is_turned = false;         // by a quarter, to be shown
  double pixel_aspect = 1;        // a stored pixel's width over its height

  Framing framing = {};  // of every picture that is read
};

inline constexpr const char* kImageExtensions = "jpg jpeg png bmp ppm";

// A container's duration can be a frame or two more than its pictures last.
inline constexpr int64_t kSlackFrames = 2;

// For ffmpeg. The prefix keeps a name from being read as an option or a protocol.
inline std::string as_input(const Path& file) { return "file:" + fs::absolute(file).string(); }

// Throws InputError, naming the file that needs them, unless ffmpeg and ffprobe are installed.
void require_ffmpeg(const Path& file);

Recording open_recording(const Path& path);
std::string recording_name(const Path& path);  // of a file, without its extension

// Every video file and folder of frames, up to 8 folders under `folder`, in the order of their paths.
std::vector<Path> find_recordings(const Path& folder);
void require_distinct_names(const std::vector<Path>& videos);

// What each video could be, by the key of its name.
std::map<std::string, std::vector<Path>> find_by_name(const Path& folder, const std::vector<Video>& videos);

// Finds <video>.<any extension> or <video>/ for each video.
// Throws one InputError with all faults.
std::vector<Recording> open_recordings(const Path& folder, const std::vector<Video>& videos);

// Some part of the names must rise evenly: a count (img_9, img_10), a time (33, 67, 100 or 0.5, 0.75), or a
// time of day (12-00-59, 12-01-00). Names with no digits stay in their order. Throws InputError, naming
// `folder`, if a frame is missing or there twice, since every later one would then be read at a wrong time.
std::vector<std::string> in_order_of_time(const std::vector<std::string>& names, const std::string& folder);

// Decoded frames of many recordings, within a bounded cache. Any thread may ask for them.
using Frame = std::shared_ptr<const Image>;

class FrameStore {
 public:
  // Frames are shrunk towards `side`.
  // It reads each file whole if the cache has room for all, and otherwise its end. Throws InputError if any
  // is damaged or cut short.
  FrameStore(std::vector<Recording> recordings, int64_t side, int64_t cache_bytes,
             const std::function<void()>& after_each = {});

  std::map<int64_t, Frame> get(int64_t recording, const std::set<int64_t>& frames);

  bool holds_all() const { return all_fit_; }  // whether the cache has room for every frame

 private:
  std::vector<Recording> recordings_;
  int64_t side_;
  bool all_fit_;
  Cache<std::pair<int64_t, int64_t>, Frame> cache_;
};

}  // namespace fg
