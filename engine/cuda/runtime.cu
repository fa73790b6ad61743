// Device memory and the stream. All kernels go to one stream, in order, so the cache may hand a block out
// again while kernels that use it are still queued.
#include <cstring>
#include <list>
#include <mutex>

#include "engine/cuda/common.cuh"
#include "engine/ranks.h"

namespace fg {

using namespace FG_GPU;

namespace {

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreate");
  return stream;
}

// The way of a piece of input: pinned host memory, then `landing` by a stream of its own while earlier
// kernels still run, then its tensor.
// That last copy waits its turn, since queued kernels may still use the block.
struct Ferry {
  static constexpr int64_t kBytes = 4 << 20;

  Ferry() {
    check(cudaMallocHost(&pinned, kBytes), "cudaMallocHost");
    check(cudaMalloc(&landing, kBytes), "cudaMalloc");
    for (cudaEvent_t* event : {&landed, &unloaded}) {
      check(cudaEventCreateWithFlags(event, cudaEventDisableTiming), "cudaEventCreate");
    }
  }

  void carry(void* device, const void* host, int64_t bytes) const {
    static cudaStream_t copies = new_stream();
    std::memcpy(pinned, host, bytes);
    check(cudaMemcpyAsync(landing, pinned, bytes, cudaMemcpyHostToDevice, copies), "copy to the device");
    check(cudaEventRecord(landed, copies), "cudaEventRecord");
    check(cudaStreamWaitEvent(current_stream(), landed, 0), "cudaStreamWaitEvent");
    check(cudaMemcpyAsync(device, landing, bytes, cudaMemcpyDeviceToDevice, current_stream()),
          "copy on the device");
    check(cudaEventRecord(unloaded, current_stream()), "cudaEventRecord");
  }

  void *pinned, *landing;
  cudaEvent_t landed, unloaded;
};

// The oldest if it is back, or else a new one. The host waits only when it is 64 pieces ahead.
const Ferry& idle_ferry() {
  static auto& fleet = *new std::list<Ferry>;  // never destroyed, like the cache of blocks
  if (fleet.empty() || (fleet.size() < 64 && cudaEventQuery(fleet.front().unloaded) != cudaSuccess)) {
    return fleet.emplace_back();
  }
  check(cudaEventSynchronize(fleet.front().unloaded), "a kernel failed");
  fleet.splice(fleet.end(), fleet, fleet.begin());
  return fleet.back();
}

}  // namespace

cudaStream_t FG_GPU::current_stream() {
  static cudaStream_t stream = new_stream();
  return stream;
}

// Opening the device calls this, so it is where a rank takes its GPU. Slurm may show each rank only its own.
template <>
std::string Gpu::describe() const {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    cudaGetLastError();
    throw InputError("no usable GPU: ", cudaGetErrorString(status),
                     ". The device emu runs the same kernels without one.");
  }
  const int own = ranks::place().local_rank % count;
  cudaDeviceProp properties;
  check(cudaSetDevice(own), "cudaSetDevice");
  check(cudaGetDeviceProperties(&properties, own), "cudaGetDeviceProperties");
  return text(properties.name, ", sm_", properties.major, properties.minor);
}

template <>
void* Gpu::allocate(int64_t bytes) const {
  void* block = nullptr;
  const cudaError_t status = cudaMalloc(&block, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();  // or the next launch would report it
    return nullptr;
  }
  check(status, "cudaMalloc");
  return block;
}

template <>
void Gpu::release(void* block) const {
  check(cudaFree(block), "cudaFree");
}

template <>
void Gpu::synchronize() const {
  check(cudaStreamSynchronize(current_stream()), "a kernel failed");
  report_bad_index();
}

// Relaxed capture allows cudaMalloc, which the cache may need.
template <>
std::function<void()> Gpu::capture(const std::function<void()>& work) const {
  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(current_stream(), cudaStreamCaptureModeRelaxed), "cudaStreamBeginCapture");
  try {
    work();
  } catch (...) {
    if (cudaStreamEndCapture(current_stream(), &graph) == cudaSuccess) cudaGraphDestroy(graph);
    throw;
  }
  check(cudaStreamEndCapture(current_stream(), &graph), "cudaStreamEndCapture");
  cudaGraphExec_t ready = nullptr;
  check(cudaGraphInstantiateWithFlags(&ready, graph, 0), "cudaGraphInstantiate");
  cudaGraphDestroy(graph);
  return [owner = std::shared_ptr<std::remove_pointer_t<cudaGraphExec_t>>(ready, cudaGraphExecDestroy)] {
    check(cudaGraphLaunch(owner.get(), current_stream()), "cudaGraphLaunch");
  };
}

// The call returns once the host's bytes are in pinned memory, so the caller may free them.
template <>
void Gpu::upload(void* device, const void* host, int64_t bytes) const {
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  for (int64_t done = 0; done < bytes; done += Ferry::kBytes) {
    idle_ferry().carry(static_cast<char*>(device) + done, static_cast<const char*>(host) + done,
                       std::min(bytes - done, int64_t{Ferry::kBytes}));
  }
}

template <>
void Gpu::download(void* host, const void* device, int64_t bytes) const {
  check(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, current_stream()), "copy to the host");
  synchronize();
}

}  // namespace fg
