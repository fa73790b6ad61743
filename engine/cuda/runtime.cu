// Device memory and the stream. All kernels go to one stream, in order, so the cache may hand a block out
// again while kernels that use it are still queued.
#include <cstring>
#include <list>
#include <mutex>

#include "engine/backend.h"
#include "engine/cuda/common.cuh"
#include "engine/ranks.h"
#include "engine/storage.h"

#ifdef __EMUCC__
#include "engine/emu/report.h"
#endif

namespace fg::FG_GPU {
namespace {

#ifdef __EMUCC__
[[maybe_unused]] const bool kReportsAreThrown = in_library = true;
#endif

cudaStream_t new_stream(unsigned flags) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, flags), "cudaStreamCreate");
  return stream;
}

// For copies that do not wait for our kernels.
cudaStream_t copy_stream() {
  static cudaStream_t stream = new_stream(cudaStreamNonBlocking);
  return stream;
}

thread_local bool capturing = false;

// A piece of input is copied three times: to pinned host memory, to `staged` by a stream of its own while
// earlier kernels still run, and to its tensor. That last copy waits its turn, since queued kernels may still
// use the block.
struct StagingBuffer {
  static constexpr int64_t kBytes = 4 << 20;

  StagingBuffer() {
    check(cudaMallocHost(&pinned, kBytes), "cudaMallocHost");
    for (cudaEvent_t* event : {&arrived, &consumed}) {
      check(cudaEventCreateWithFlags(event, cudaEventDisableTiming), "cudaEventCreate");
    }
    check(cudaEventRecord(consumed, current_stream()), "cudaEventRecord");  // kernels may still use `block`
    check(cudaStreamWaitEvent(copy_stream(), consumed, 0), "cudaStreamWaitEvent");
  }

  void upload(void* device, const void* host, int64_t bytes) const {
    void* staged = block.address();
    std::memcpy(pinned, host, bytes);
    check(cudaMemcpyAsync(staged, pinned, bytes, cudaMemcpyHostToDevice, copy_stream()),
          "copy to the device");
    check(cudaEventRecord(arrived, copy_stream()), "cudaEventRecord");
    check(cudaStreamWaitEvent(current_stream(), arrived, 0), "cudaStreamWaitEvent");
    check(cudaMemcpyAsync(device, staged, bytes, cudaMemcpyDeviceToDevice, current_stream()),
          "copy on the device");
    check(cudaEventRecord(consumed, current_stream()), "cudaEventRecord");
  }

  Storage block{Device::FG_GPU, kBytes};
  void* pinned;
  cudaEvent_t arrived, consumed;
};

// The oldest if it is free again, or else a new one. The host waits only when it is 64 pieces ahead.
const StagingBuffer& idle_staging_buffer() {
  static auto& pool = *new std::list<StagingBuffer>;  // never destroyed, like the cache of blocks
  if (pool.empty() || (pool.size() < 64 && cudaEventQuery(pool.front().consumed) != cudaSuccess)) {
    return pool.emplace_back();
  }
  check(cudaEventSynchronize(pool.front().consumed), "a kernel failed");
  pool.splice(pool.end(), pool, pool.begin());
  return pool.back();
}

class GpuBackend final : public Backend {
 public:
  // Opening the device calls this, so it is where a rank takes its GPU. Slurm may show each rank only its
  // own.
  std::string describe() const override {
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

  bool lacks_tensor_cores() const override {
    int device = 0, major = 0;
    check(cudaGetDevice(&device), "cudaGetDevice");
    check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device),
          "cudaDeviceGetAttribute");
    return major < 8;
  }

  void* allocate(int64_t bytes) const override {
    void* block = nullptr;
    const cudaError_t status = cudaMalloc(&block, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();  // or the next launch would report it
      return nullptr;
    }
    check(status, "cudaMalloc");
    return block;
  }

  void release(void* block) const override { check(cudaFree(block), "cudaFree"); }

  void synchronize() const override {
    check(cudaStreamSynchronize(current_stream()), "a kernel failed");
    report_bad_index();
  }

  // Relaxed capture allows cudaMalloc, which the cache may need.
  std::function<void()> capture(const std::function<void()>& work) const override {
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(current_stream(), cudaStreamCaptureModeRelaxed), "cudaStreamBeginCapture");
    try {
      const Scoped now(capturing, true);
      work();
    } catch (...) {
      if (cudaStreamEndCapture(current_stream(), &graph) == cudaSuccess) cudaGraphDestroy(graph);
      cudaGetLastError();
      throw;
    }
    check(cudaStreamEndCapture(current_stream(), &graph), "cudaStreamEndCapture");
    cudaGraphExec_t ready = nullptr;
    check(cudaGraphInstantiateWithFlags(&ready, graph, 0), "cudaGraphInstantiate");
    cudaGraphDestroy(graph);
    return [owner = std::shared_ptr<std::remove_pointer_t<cudaGraphExec_t>>(ready, cudaGraphExecDestroy)] {
      check(cudaGraphLaunch(owner.get(), current_stream()), "cudaGraphLaunch");
      suspect_bad_index();
    };
  }

  // The call returns once the host's bytes are in pinned memory, so the caller may free them.
  void upload(void* device, const void* host, int64_t bytes) const override {
    constexpr int64_t kSmall =
        64 << 10;  // the driver takes this much along with the command, and does not wait
    if (capturing || bytes <= kSmall) {
      cudaStream_t stream =
          capturing ? copy_stream() : current_stream();  // a graph's constant is no part of it
      check(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, stream), "copy to the device");
      if (capturing) check(cudaStreamSynchronize(stream), "copy to the device");
      return;
    }
    static std::mutex one_at_a_time;
    const std::lock_guard lock(one_at_a_time);
    for (int64_t done = 0; done < bytes; done += StagingBuffer::kBytes) {
      idle_staging_buffer().upload(static_cast<char*>(device) + done, static_cast<const char*>(host) + done,
                                   std::min(bytes - done, int64_t{StagingBuffer::kBytes}));
    }
  }

  void download(void* host, const void* device, int64_t bytes) const override {
    if (capturing) throw KernelError("a graph cannot hold a wait, as after a copy to or from the host");
    check(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, current_stream()), "copy to the host");
    synchronize();
  }

  void start_sum(Tensor& x) const override { start_sum_gpu(x); }
  void finish_sums() const override { detail::run_timed("finish_sums", Device::FG_GPU, {}, finish_sums_gpu); }
};

}  // namespace

cudaStream_t current_stream() {
  static cudaStream_t stream = new_stream(cudaStreamDefault);
  return stream;
}

const Backend& gpu_backend() {
  static constexpr GpuBackend kBackend;
  return kBackend;
}

}  // namespace fg::FG_GPU
