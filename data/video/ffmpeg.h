#pragma once

#include "data/video/recording.h"

namespace fg {

// A container's duration can be a frame or two more than its pictures last.
inline constexpr int64_t kSlackFrames = 2;

std::string as_input(const Path& file);
std::string last_line(const std::string& errors);
std::optional<Image> next_picture(FILE* stream);

// Throws InputError, naming the file that needs them, unless ffmpeg and ffprobe are installed.
void require_ffmpeg(const Path& file);

Recording probe_video(const Path& file);
void decode_video(const Recording& video, const std::vector<int64_t>& wanted,
                  const std::function<void(int64_t, Image)>& use);

}  // namespace fg
