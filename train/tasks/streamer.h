// A trained model that takes one video step by step, in bounded memory.
#pragma once

#include <deque>
#include "data/array.h"
#include "data/labels/annotations.h"
#include "data/video/image.h"
#include "data/video/recording.h"

namespace fg {

struct Step {
  std::vector<float> row = {};  // of features, as the file has them. Or, for a model that reads frames:
  Image frame = {};
  bool skipped = false;  // a live source is ahead, so the model need not answer to this step
};

struct Forecast {
  int64_t steps_seen;
  Tensor logits;  // one for each class of the coming action
};

// What a model has to say, in the list of its task.
struct Answers {
  std::vector<Detection> detections;
  std::vector<Forecast> forecasts;
};

class Streamer {
 public:
  virtual ~Streamer() = default;

  // Both add what has become known to `answers`.
  virtual void push(Step step, Answers& answers) = 0;
  virtual void finish(Answers& /*answers*/) {}  // at the end of the video
};

// The latest steps of a stream, which a model's loader reads as if it had the whole of an endless video.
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
