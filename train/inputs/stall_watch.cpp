#include "train/inputs/stall_watch.h"

#include <iostream>

#include "data/faults.h"

namespace fg {

StallWatch::StallWatch(std::string source, double seconds) : source_(std::move(source)), seconds_(seconds) {
  if (seconds > 0) watcher_ = std::thread([this] { watch(); });
}

StallWatch::~StallWatch() {
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
  }
  on_close_.notify_one();
  if (watcher_.joinable()) watcher_.join();
}

void StallWatch::begin_waiting() {
  const std::lock_guard lock(mutex_);
  waiting_ = Stopwatch();
}

void StallWatch::end_waiting() {
  const std::lock_guard lock(mutex_);
  if (stalled_ && waiting_) {
    std::cerr << text("Waited ", as_duration(waiting_->seconds()), " for ", source_, '\n');
  }
  stalled_ = false;
  waiting_.reset();
}

void StallWatch::watch() {
  std::unique_lock lock(mutex_);
  while (!on_close_.wait_for(lock, std::chrono::duration<double>(seconds_ / 10), [&] { return closed_; })) {
    if (stalled_ || !waiting_ || waiting_->seconds() < seconds_) continue;
    stalled_ = true;
    warn(text(source_, " has stalled: nothing came for ", as_duration(waiting_->seconds()),
              ". Still waiting; Ctrl-C stops."));
  }
}

}  // namespace fg
