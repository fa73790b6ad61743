#include "engine/emu/cuda.h"

namespace fg::emu {

// "... [with auto Kernel = fg::emu::{anonymous}::softmax_kernel<float>; ...]" gives "softmax_kernel".
std::string kernel_name_in(std::string_view signature) {
  std::string_view name = signature.substr(signature.find("Kernel = ") + std::strlen("Kernel = "));
  name = name.substr(0, name.find_first_of("<;]"));
  return std::string(name.substr(name.find_last_of(":&") + 1));
}

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaSuccess ? "no error" : "out of memory";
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

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t) {
  const bool upload = kind == cudaMemcpyHostToDevice;
  if ((reinterpret_cast<uintptr_t>(upload ? from : to) & kDeviceBit) != 0) {
    throw KernelError("cudaMemcpyAsync: device memory was given where host memory belongs");
  }
  std::memcpy(upload ? host_address("cudaMemcpyAsync", to, bytes) : to,
              upload ? from : host_address("cudaMemcpyAsync", from, bytes), bytes);
  return cudaSuccess;
}

}  // namespace fg::emu
