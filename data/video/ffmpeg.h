#pragma once

#include "data/video/recording.h"

namespace fg {

// Throws InputError, naming the file that needs them, unless ffmpeg and ffprobe are installed.
void require_ffmpeg(const Path& file);

Recording probe_video(const Path& file);
void decode_video(const Recording& video, const std::vector<int64_t>& wanted,
                  const std::function<void(int64_t, Image)>& use);

}  // namespace fg
