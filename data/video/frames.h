// Decoded frames of many recordings, within a bounded cache. Any thread may ask for them.
#pragma once

#include "data/video/cache.h"
#include "data/video/recording.h"

namespace fg {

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
