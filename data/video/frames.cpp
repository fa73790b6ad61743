#include "data/video/frames.h"

#include <numeric>

#include "data/faults.h"

namespace fg {

FrameStore::FrameStore(std::vector<Recording> recordings, int64_t side, int64_t cache_bytes)
    : recordings_(std::move(recordings)), side_(side), cache_(cache_bytes) {
  double bytes = 0;  // at most: a shrunk frame's short side is under twice `side`
  for (const Recording& one : recordings_) {
    bytes += static_cast<double>(one.frames) * static_cast<double>(12 * side * side) * one.aspect;
  }
  all_fit_ = bytes <= static_cast<double>(cache_bytes);
  Faults faults;
  for (int64_t i = 0; i < std::ssize(recordings_); ++i) {
    if (!recordings_[i].live) faults.attempt([&] { get(i, {recordings_[i].frames - 1}); });
  }
  faults.throw_if_any();
}

std::map<int64_t, Frame> FrameStore::get(int64_t recording, const std::set<int64_t>& frames) {
  constexpr int64_t kShortVideo = 3000;
  std::map<int64_t, Frame> found;
  std::vector<int64_t> missing;
  for (const int64_t frame : frames) {
    const auto cached = cache_.find({recording, frame});
    cached ? void(found[frame] = *cached) : missing.push_back(frame);
  }
  if (missing.empty()) return found;

  // Starting ffmpeg costs as much as decoding hundreds of small frames, so a short file is read once, whole.
  const Recording& source = recordings_.at(recording);
  if (all_fit_ && source.images.empty() && source.frames <= kShortVideo) {
    missing.resize(source.frames);
    std::iota(missing.begin(), missing.end(), 0);
  }
  source.decode(missing, [&](int64_t frame, Image image) {
    const auto small = std::make_shared<const Image>(shrink_towards(std::move(image), side_));
    cache_.insert({recording, frame}, small, std::ssize(small->rgb) + 256);
    if (frames.contains(frame)) found[frame] = small;
  });
  return found;
}

}  // namespace fg
