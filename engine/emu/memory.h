// The emulator's device memory. Its addresses have a high bit set, which no host page has: host code that
// follows such a pointer faults, and a kernel can tell device memory from host memory.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fg::emu {

inline constexpr uintptr_t kDeviceBit = uintptr_t{1} << 54;

void* allocate(size_t bytes);  // filled with NaN; null when memory is short
void release(void* device);
void fill_with_nan(void* device, size_t bytes);

// Where these bytes really are.
// Throws KernelError, naming `user`, unless they lie within one live allocation.
void* host_address(const char* user, const void* device, size_t bytes);

}  // namespace fg::emu
