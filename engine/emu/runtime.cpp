#include "engine/emu/runtime.h"

#include <cstdlib>
#include <cstring>
#include <utility>

#include "engine/emu/memory.h"
#include "engine/error.h"

namespace fg::emu {
namespace {

cudaGraph_t capturing = nullptr;

}  // namespace

void enqueue(std::function<void()> work) {
  if (capturing != nullptr) return capturing->push_back(std::move(work));
  ++activity.submissions;
  work();
}

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaSuccess ? "no error" : "out of memory";
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = {};
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** block, size_t bytes) {
  *block = allocate(bytes);
  return *block != nullptr ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void* block) {
  release(block);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** block, size_t bytes) {
  *block = std::malloc(bytes);
  return *block != nullptr ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t) {
  const auto locate = [bytes](const void* address, bool on_host) {
    if (!on_host) return host_address("cudaMemcpyAsync", address, bytes);
    if ((reinterpret_cast<uintptr_t>(address) & kDeviceBit) == 0) return const_cast<void*>(address);
    throw KernelError("cudaMemcpyAsync: device memory was given where host memory belongs");
  };
  if (capturing != nullptr && kind != cudaMemcpyDeviceToDevice) {
    throw KernelError("a step that is recorded as a graph must not copy to or from the host");
  }
  enqueue([=] {
    std::memcpy(locate(to, kind == cudaMemcpyDeviceToHost), locate(from, kind == cudaMemcpyHostToDevice),
                bytes);
  });
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t) {
  if (capturing != nullptr) throw KernelError("the host cannot wait for a stream that is being captured");
  ++activity.host_waits;
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t, int) {
  if (capturing != nullptr) throw KernelError("the stream is being captured already");
  capturing = new std::vector<std::function<void()>>;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t* graph) {
  *graph = std::exchange(capturing, nullptr);
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* ready, cudaGraph_t graph, unsigned long long) {
  *ready = new std::vector(*graph);
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t) {
  enqueue([ready] {
    for (const auto& work : *ready) work();
  });
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

}  // namespace fg::emu
