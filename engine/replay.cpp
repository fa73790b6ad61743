#include "engine/replay.h"

#include "engine/kernels.h"
#include "engine/storage.h"

namespace fg {

KernelGraph::KernelGraph(Device device, const std::function<void()>& work)
    : memory_(std::make_shared<GraphMemory>(device)) {
  synchronize(device);  // a constant is written at once, so no earlier kernel may still use its block
  const Scoped recording(graph_memory, memory_);
  launch_ = backend(device).capture(work);
}

// The first call with a shape runs as usual, and prepares the weights. The second is recorded.
std::vector<Tensor> Replay::operator()(const Tensor& input) {
  const Tensor x = kernels::convert(input, {input.dtype(), device_});
  if (!records_ || x.size(0) != 1) return step_(x);  // a batch keeps a GPU busy as it is
  if (detail::profiling()) return step_(x);          // to see each kernel
  if (!graph_ && input_.defined() && input_.shape() == x.shape()) {
    input_ = Tensor(x.shape(), x.options());
    graph_.emplace(device_, [&] { outputs_ = step_(input_); });
  }
  if (!graph_) input_ = x;
  if (!graph_ || input_.shape() != x.shape()) return step_(x);
  kernels::copy_into(input_, x);
  graph_->launch();
  return outputs_;
}

}  // namespace fg
