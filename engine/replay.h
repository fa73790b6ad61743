// A GPU takes longer to start a small kernel than to run it. Work that repeats can be recorded once, and then
// started as one CUDA graph.
#pragma once

#include <functional>

#include "engine/tensor.h"

namespace fg {

struct GraphMemory;

class KernelGraph {
 public:
  // Records the kernels that `work` starts, and runs none. What it uploads becomes a constant of the graph.
  // It throws if `work` reads a result. The tensors that `work` did not make must outlive the graph.
  KernelGraph(Device device, const std::function<void()>& work);

  void launch() const { launch_(); }

 private:
  std::shared_ptr<GraphMemory> memory_;
  std::function<void()> launch_;
};

// For inference on one sample at a time.
class Replay {
 public:
  // `step` must start the same kernels each time.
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
  std::optional<KernelGraph> graph_;
};

}  // namespace fg
