// Says on standard error when a source has stalled, and when it goes on. A read that waits cannot say so
// itself.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "train/run/progress.h"

namespace fg {

class StallWatch {
 public:
  // A source has stalled once it has kept us waiting for `seconds`. With 0 it never does.
  StallWatch(std::string source, double seconds);
  StallWatch(const StallWatch&) = delete;
  StallWatch& operator=(const StallWatch&) = delete;
  ~StallWatch();

  void begin_waiting();
  void end_waiting();

 private:
  void watch();

  std::string source_;
  double seconds_;
  std::mutex mutex_;
  std::condition_variable on_close_;
  std::optional<Stopwatch> waiting_;
  bool stalled_ = false, closed_ = false;
  std::thread watcher_;
};

}  // namespace fg
