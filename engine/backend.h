// What a device provides: memory, a queue of work, and a version of each kernel.
// The devices emu and cuda are in a build only if engine/ and autograd/ are compiled with FG_EMU or FG_CUDA.
#pragma once

#include <functional>

#include "engine/dispatch.h"

namespace fg {

using namespace detail;

class Backend {
 public:
  virtual std::string describe() const = 0;
  virtual bool lacks_tensor_cores() const { return false; }  // a GPU with none for bfloat16 and TF32
  virtual void* allocate(int64_t bytes) const = 0;           // null when memory is short
  virtual void release(void* block) const = 0;
  virtual void upload(void* device, const void* host, int64_t bytes) const = 0;
  virtual void download(void* host, const void* device, int64_t bytes) const = 0;
  virtual void synchronize() const = 0;
  // For KernelGraph. Records the kernels that `work` starts, and returns a function that runs them. Empty if
  // it cannot.
  virtual std::function<void()> capture(const std::function<void()>& work) const = 0;

  // x becomes its sum over all ranks, beside later kernels. Leave it alone until finish_sums.
  virtual void start_sum(Tensor& x) const = 0;
  virtual void finish_sums() const = 0;

 protected:
  ~Backend() = default;
};

extern const bool kBuiltWithCuda;

const Backend& backend(Device device);
inline const Backend& backend(const Tensor& x) { return backend(x.device()); }

}  // namespace fg

// Declares a kernel, in the .cpp file of its op and in the namespace fg:
//   FG_KERNEL(softmax, const Tensor& x, Tensor& y);
// The op calls it as dispatch::softmax(x, y). Its versions are ordinary functions with those parameters:
//   fg::cpu::softmax_reference and fg::cpu::softmax_cpu    in engine/cpu/softmax.cpp
//   fg::FG_GPU::softmax_gpu                                in engine/cuda/softmax.cu
// One that is missing, or has other parameters, fails to link.
//
// The op checks the shapes and allocates the outputs, which come last. The tensors of one call have one type
// and device, and are contiguous unless the declaration says otherwise. Any of them may be empty.
// clang-format off
#define FG_KERNEL(name, ...)                                                                   \
  namespace cpu { void name##_reference(__VA_ARGS__); void name##_cpu(__VA_ARGS__); }          \
  namespace emu { void name##_gpu(__VA_ARGS__); }                                              \
  namespace cuda { void name##_gpu(__VA_ARGS__); }                                             \
  namespace dispatch {                                                                         \
  constexpr Kernel<void(__VA_ARGS__)> name = {#name, cpu::name##_reference, cpu::name##_cpu,   \
                                              FG_IF_EMU(emu::name##_gpu), FG_IF_CUDA(cuda::name##_gpu)}; \
  }

// A kernel that only the GPU has. It does the work of several others, which the op calls elsewhere.
#define FG_GPU_KERNEL(name, ...)                                                               \
  namespace emu { void name##_gpu(__VA_ARGS__); }                                              \
  namespace cuda { void name##_gpu(__VA_ARGS__); }                                             \
  namespace dispatch {                                                                         \
  constexpr Kernel<void(__VA_ARGS__)> name = {#name, nullptr, nullptr,                         \
                                              FG_IF_EMU(emu::name##_gpu), FG_IF_CUDA(cuda::name##_gpu)}; \
  }
// clang-format on

#ifdef FG_EMU
#define FG_IF_EMU(function) function
#else
#define FG_IF_EMU(function) nullptr
#endif
#ifdef FG_CUDA
#define FG_IF_CUDA(function) function
#else
#define FG_IF_CUDA(function) nullptr
#endif
