// The latest steps of a stream, which a model's loader reads as if it had the whole of an endless video.
#pragma once

#include <deque>

#include "data/video/recording.h"
#include "train/tasks/streamer.h"

namespace fg {

class RecentSteps {
 public:
  static constexpr int64_t kEndless = int64_t{1} << 50;

  explicit RecentSteps(int64_t capacity) : capacity_(capacity) {}

  // Returns the step's number, from 0.
  int64_t add(Step step) {
    steps_.push_back(std::move(step));
    if (std::ssize(steps_) > capacity_) steps_.pop_front();
    return count_++;
  }
  Array as_features(int64_t width) const {
    return {kEndless, width,
            [this, width](int64_t step, float* to) { std::copy_n(at(step).row.begin(), width, to); }};
  }
  Recording as_recording(double rate) const {
    return {"", kEndless, rate, {}, [this](int64_t step) { return at(step).frame; }};
  }

 private:
  const Step& at(int64_t step) const { return steps_.at(step - count_ + std::ssize(steps_)); }

  std::deque<Step> steps_;
  int64_t capacity_, count_ = 0;
};

}  // namespace fg
