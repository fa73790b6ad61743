// The part of CUDA C++ that our kernels use, for the host compiler.
#pragma once

#include <bit>
#include <string_view>

#include "engine/emu/runtime.h"
#include "engine/emu/span.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): these are CUDA's names
#define __global__
#define __device__
#define __launch_bounds__(threads)

namespace fg::emu {

// ---- Inside a kernel

inline void __syncthreads(int line = __builtin_LINE()) { block_barrier(line); }
inline void __syncwarp(unsigned mask = 0xFFFFFFFF) {
  warp_exchange(mask, 0, lane_index(), /*memory_fence=*/true);
}

template <class T>
T __shfl_sync(unsigned mask, T value, int source_lane) {
  static_assert(std::is_arithmetic_v<T>, "shuffle a number: read a span's element into a variable first");
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = warp_exchange(mask, bits, source_lane & (warpSize - 1), /*memory_fence=*/false);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int lane_bits) {
  return __shfl_sync(mask, value, lane_index() ^ lane_bits);
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned distance) {
  const int source = lane_index() + static_cast<int>(distance);
  return __shfl_sync(mask, value, source < warpSize ? source : lane_index());
}

// Hands out the launch's shared bytes, each array aligned to 16.
class SharedMemory {
 public:
  template <class T>
  Span<T> take(int64_t count) {
    static_assert(sizeof(T) >= 4, "races are tracked word by word");
    const size_t begin = used_;
    used_ += (count * sizeof(T) + 15) / 16 * 16;
    if (begin + count * sizeof(T) > shared_memory_bytes()) {
      fail(text("it takes ", begin + count * sizeof(T), " bytes of shared memory, but was launched with ",
                shared_memory_bytes()));
    }
    return {reinterpret_cast<T*>(static_cast<char*>(shared_memory_begin()) + begin), count};
  }

 private:
  size_t used_ = 0;
};

// ---- Launching

template <auto Kernel>
inline size_t shared_limit = 48 << 10;

template <auto Kernel>
void allow_shared_bytes(size_t bytes) {
  shared_limit<Kernel> = bytes;
}

std::string kernel_name_in(std::string_view signature);

template <auto Kernel>
std::string kernel_name() {
  return kernel_name_in(__PRETTY_FUNCTION__);
}

template <auto Kernel, class... Args>
void launch(dim3 grid, dim3 block, size_t shared_bytes, const Args&... args) {
  static_assert((std::is_trivially_copyable_v<Args> && ...), "a kernel's arguments are copied byte by byte");
  static_assert((!std::is_pointer_v<Args> && ...), "pass a Span, so that its accesses can be checked");
  enqueue([=] {
    run_grid({kernel_name<Kernel>, grid, block, shared_bytes, shared_limit<Kernel>},
             [&] { Kernel(args...); });
  });
}

}  // namespace fg::emu
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
