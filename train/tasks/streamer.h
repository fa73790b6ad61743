// A trained model that takes one video step by step, in bounded memory.
#pragma once

#include "data/array.h"
#include "data/labels/annotations.h"
#include "data/video/image.h"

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

}  // namespace fg
