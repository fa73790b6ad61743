// Which frames the model sees before each action, and their labels.
#pragma once

#include "data/labels/annotations.h"
#include "train/sgear/sgear_settings.h"

namespace fg::sgear {

// A video as a sequence of frames, or of rows of features.
struct Track {
  double end_of(int64_t frame) const { return static_cast<double>(frame + 1) / clock.rate + clock.delay; }

  Video video;
  int64_t frames;
  Clock clock;
  int64_t source = 0;  // its place in the Media
};

struct Clip {
  int64_t source;
  std::vector<int64_t> frames, past_labels = {};  // [T] each
  int64_t label = -1;                             // the coming action. Any label is -1 if there is none
  const Segment* segment = nullptr;
};

// Of the segments under way at `time`, that whose middle is nearest.
int64_t label_at(double time, const std::vector<Segment>& segments, const ClassNumbers& classes,
                 bool released = false);

// Of the track's frames between two of a window.
inline int64_t window_stride(const Track& track, const RunSettings& settings) {
  return std::max<int64_t>(std::llrint(track.clock.rate / settings.frame_rate), 1);
}

// The T frames of a window whose last is `last`.
std::vector<int64_t> window_frames(const Track& track, int64_t last, double end_seconds,
                                   const RunSettings& settings);

// A clip for each segment and each of `shifts`. Its window ends tau_a before the segment starts. A segment
// that leaves no whole frame to observe, or whose window lies past the end of the video, has none. The clips
// point into `tracks`. Throws InputError if there are none, or if the track ends before its video does.
std::vector<Clip> cut_clips(std::span<const Track> tracks, const ClassNumbers& classes,
                            const RunSettings& settings, const std::vector<int64_t>& shifts = {0});

}  // namespace fg::sgear
