// A GPU takes longer to start a small kernel than to run it. A step that repeats, on one sample, can be
// recorded once and then started as one CUDA graph.
#pragma once

#include <functional>

#include "engine/tensor.h"

namespace fg {

class Replay {
 public:
  // `step` must start the same kernels each time, and move nothing between the host and the device.
  using Step = std::function<std::vector<Tensor>(const Tensor& input)>;
  Replay(Step step, Device device, bool records = true)
      : step_(std::move(step)), device_(device), records_(records && !on_host(device)) {}

  // step(input on the device). The results last until the next call.
  std::vector<Tensor> operator()(const Tensor& input);

 private:
  Step step_;
  Device device_;
  bool records_;
  Tensor input_;  // of the last call, or of the graph
  std::vector<Tensor> outputs_;
  std::vector<std::shared_ptr<detail::Storage>> memory_;  // all that the graph writes
  std::function<void()> graph_;
};

}  // namespace fg
