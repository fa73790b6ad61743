#include "train/run/step.h"

#include "engine/kernels.h"
#include "engine/storage.h"

namespace fg {
namespace {

std::string shapes_of(const std::vector<Batch>& inputs) {
  std::string shapes;
  for (const Batch& batch : inputs) {
    for (const auto& [name, x] : batch) shapes += text(name, x.dtype(), x.shape());
    shapes += ';';
  }
  return shapes;
}

// Into the same memory each time, since that is where the graph reads.
void upload(const std::vector<Batch>& inputs, Options model, std::vector<Batch>& on_device) {
  on_device.resize(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (const auto& [name, x] : inputs[i]) {
      const DType dtype = x.dtype() == DType::int64 ? DType::int64 : model.dtype;
      Tensor& place = on_device[i].try_emplace(name, x.shape(), Options{dtype, model.device}).first->second;
      kernels::upload(place, kernels::contiguous(kernels::convert(x, {dtype, Device::cpu})));
    }
  }
}

}  // namespace

Tensor StepReplay::operator()(const std::vector<Batch>& inputs, const std::string& settings,
                              const Passes& passes) {
  // The graph counts on the bfloat16 copies that the update leaves, so any other write to a weight ends it.
  const std::string kind = text(shapes_of(inputs), settings, precision(), static_cast<int>(gpu_gemm()),
                                learner_.model().training());
  const bool repeats = kind == kind_ && writes() == writes_;
  if (!repeats) {
    graph_.reset();
    gradients_.clear();
    inputs_.clear();
    kind_ = kind;
  }
  upload(inputs, options_, inputs_);
  if (repeats && !graph_ && !refused_) record(passes);
  if (!graph_) return passes(inputs_);

  graph_->launch();
  ++launches_;
  for (const auto& [name, gradient] : gradients_) set_grad(state_.at(name), gradient);
  return kernels::clone(losses_);  // the next launch writes there again
}

// It fails if the passes read a result, or memory is short. The steps then run as usual, where a real error
// comes up again.
void StepReplay::record(const Passes& passes) {
  synchronize(options_.device);  // so that no error of the last step is caught below
  learner_.optimizer().zero_grad();
  try {
    graph_.emplace(options_.device, [&] { losses_ = passes(inputs_); });
  } catch (const Error&) {
    refused_ = true;
    // The casts of these were recorded, and never ran.
    for (const auto& [name, x] : state_) x.storage()->mark_written();
    for (const Batch& batch : inputs_) {
      for (const auto& [name, x] : batch) x.storage()->mark_written();
    }
    return;
  }
  for (const auto& [name, x] : state_) {
    if (x.requires_grad()) gradients_[name] = grad(x);
  }
}

void StepReplay::note_update() { writes_ = writes(); }

uint64_t StepReplay::writes() const {
  uint64_t count = 0;
  for (const auto& [name, x] : state_) count += x.storage()->version();
  return count;
}

}  // namespace fg
