// A video file, read through the ffmpeg and ffprobe programs, or a folder of numbered images.
#pragma once

#include "data/labels/annotations.h"
#include "data/video/image.h"

namespace fg {

// Frame i, from 0, is the picture on show during [i, i + 1) / rate seconds. A file whose frames come at
// uneven times is resampled by their timestamps.
struct Recording {
  // Passes each of `wanted`, which ascend, to `use`.
  // Throws InputError, naming the file, if any cannot be read.
  void decode(const std::vector<int64_t>& wanted, const std::function<void(int64_t, Image)>& use) const;

  Path path;
  int64_t frames = 0;
  double rate = 0;                                // of a file
  std::vector<std::string> images;                // of a folder
  std::function<Image(int64_t frame)> live = {};  // in place of both, the latest frames of a stream

  // Of a file.
  int64_t width = 0, height = 0;  // of its first picture, as stored
  std::string format = {};        // ffmpeg's name for the container
  bool may_end_anywhere = false;  // it was written as a stream, so it has no length to fall short of
};

Recording open_recording(const Path& path);
std::string recording_name(const Path& path);  // of a file, without its extension

// Every video file and folder of frames under `folder`.
std::vector<Path> find_recordings(const Path& folder);

// What each video could be, by the key of its name.
std::map<std::string, std::vector<Path>> find_by_name(const Path& folder, const std::vector<Video>& videos);

// Finds <video>.<any extension> or <video>/ for each video, at any depth under `folder`.
// Throws one InputError with all faults.
std::vector<Recording> open_recordings(const Path& folder, const std::vector<Video>& videos);

}  // namespace fg
