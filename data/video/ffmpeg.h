// The facts of a video file, from the ffprobe program.
#pragma once

#include "data/video/recording.h"

namespace fg {

// A container's duration can be a frame or two more than its pictures last.
inline constexpr int64_t kSlackFrames = 2;

std::string as_input(const Path& file);

// Throws InputError, naming the file that needs them, unless ffmpeg and ffprobe are installed.
void require_ffmpeg(const Path& file);

Recording probe_video(const Path& file);

}  // namespace fg
