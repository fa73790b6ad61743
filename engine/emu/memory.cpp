#include "engine/emu/memory.h"

#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include "engine/error.h"

namespace fg::emu {
namespace {

std::mutex mutex;
auto& sizes = *new std::map<uintptr_t, size_t>;  // of live allocations, by host address; never destroyed

}  // namespace

void* allocate(size_t bytes) {
  void* host = nullptr;
  if (posix_memalign(&host, 256, bytes) != 0) return nullptr;  // cudaMalloc's alignment
  {
    const std::lock_guard lock(mutex);
    sizes[reinterpret_cast<uintptr_t>(host)] = bytes;
  }
  void* device = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(host) | kDeviceBit);
  fill_with_nan(device, bytes);
  return device;
}

void release(void* device) {
  void* host = host_address("cudaFree", device, 0);
  const std::lock_guard lock(mutex);
  if (sizes.erase(reinterpret_cast<uintptr_t>(host)) == 0) {
    throw KernelError("cudaFree: not the start of a block");
  }
  std::free(host);
}

// All bits set is a NaN in every floating-point type.
void fill_with_nan(void* device, size_t bytes) {
  std::memset(host_address("fill", device, bytes), 0xFF, bytes);
}

void* host_address(const char* user, const void* device, size_t bytes) {
  const auto tagged = reinterpret_cast<uintptr_t>(device);
  if ((tagged & kDeviceBit) == 0) {
    throw KernelError(user, ": host memory was given where device memory belongs");
  }
  const uintptr_t host = tagged & ~kDeviceBit;
  const std::lock_guard lock(mutex);
  const auto block = sizes.upper_bound(host);
  if (block == sizes.begin() || host + bytes > std::prev(block)->first + std::prev(block)->second) {
    throw KernelError(user, ": ", bytes, " bytes of device memory do not lie within a live allocation");
  }
  return reinterpret_cast<void*>(host);
}

}  // namespace fg::emu
