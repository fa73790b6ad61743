// Decoded frames of many recordings, within a bounded cache.
#include <numeric>

#include "data/faults.h"
#include "data/video/recording.h"

namespace fg {
namespace {

constexpr int64_t kEntryBytes = 256;  // what the cache spends on a frame besides its pixels

// Of one frame, once it is shrunk. The size of a folder's frames is unknown, but ends under twice `side`.
double frame_bytes(const Recording& recording, int64_t side) {
  const auto [short_side, long_side] = std::minmax(recording.width, recording.height);
  const int64_t stored = short_side > 0 ? short_side : 2 * side - 1;
  const double aspect = short_side > 0 ? static_cast<double>(long_side) / static_cast<double>(short_side) : 1;
  const double shrunk =
      static_cast<double>(stored) / static_cast<double>(std::max<int64_t>(stored / side, 1));
  return 3 * shrunk * shrunk * aspect + kEntryBytes;
}

}  // namespace

FrameStore::FrameStore(std::vector<Recording> recordings, int64_t side, int64_t cache_bytes,
                       const std::function<void()>& after_each)
    : recordings_(std::move(recordings)), side_(side), cache_(cache_bytes) {
  double bytes = 0;
  for (const Recording& one : recordings_) bytes += static_cast<double>(one.frames) * frame_bytes(one, side);
  all_fit_ = bytes <= static_cast<double>(cache_bytes);
  Faults faults;
  for (int64_t i = 0; i < std::ssize(recordings_); ++i) {
    if (recordings_[i].live) continue;
    faults.attempt([&] { get(i, {recordings_[i].frames - 1}); });
    if (after_each) after_each();
  }
  faults.throw_if_any();
}

std::map<int64_t, Frame> FrameStore::get(int64_t recording, const std::set<int64_t>& frames) {
  std::map<int64_t, Frame> found;
  std::vector<int64_t> missing;
  for (const int64_t frame : frames) {
    const auto cached = cache_.find({recording, frame});
    if (cached) found[frame] = *cached;
    if (!cached) missing.push_back(frame);
  }
  if (missing.empty()) return found;

  // Starting ffmpeg costs as much as decoding hundreds of small frames, so a file that fits is read whole.
  const Recording& source = recordings_.at(recording);
  if (all_fit_ && source.images.empty()) {
    missing.resize(source.frames);
    std::iota(missing.begin(), missing.end(), 0);
  }
  source.decode(missing, [&](int64_t frame, Image image) {
    const auto small = std::make_shared<const Image>(shrink_towards(std::move(image), side_));
    cache_.insert({recording, frame}, small, std::ssize(small->rgb) + kEntryBytes);
    if (frames.contains(frame)) found[frame] = small;
  });
  return found;
}

}  // namespace fg
