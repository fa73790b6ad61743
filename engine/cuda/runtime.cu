// Device memory and the stream. All work goes to one stream, in order, so the cache may hand a block out
// again while kernels that use it are still queued.
#include "engine/cuda/common.cuh"

namespace fg {

using namespace FG_GPU;

cudaStream_t FG_GPU::current_stream() {
  static cudaStream_t stream = [] {
    cudaStream_t created = nullptr;
    check(cudaStreamCreate(&created), "cudaStreamCreate");
    return created;
  }();
  return stream;
}

template <>
std::string Gpu::describe() const {
  cudaDeviceProp properties;
  if (const cudaError_t status = cudaGetDeviceProperties(&properties, 0); status != cudaSuccess) {
    cudaGetLastError();
    throw InputError("no usable GPU: ", cudaGetErrorString(status),
                     ". The device emu runs the same kernels without one.");
  }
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
}

// The call returns once pageable host memory has been staged, so the caller may free it.
template <>
void Gpu::upload(void* device, const void* host, int64_t bytes) const {
  check(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, current_stream()), "copy to the device");
}

template <>
void Gpu::download(void* host, const void* device, int64_t bytes) const {
  check(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, current_stream()), "copy to the host");
  synchronize();
}

}  // namespace fg
