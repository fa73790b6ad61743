// Runs a CUDA grid on the CPU: one block after another, with a fiber for each thread. A thread runs until it
// reaches a barrier or a warp operation, and a warp runs as far as it can before the next one starts.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "engine/error.h"

namespace fg::emu {

struct dim3 {
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}  // NOLINT: as in CUDA
  unsigned x, y, z;
};

inline constexpr int warpSize = 32;
inline dim3 threadIdx, blockIdx, blockDim, gridDim;
inline bool in_kernel = false;

// A correct kernel gives the same result in any order. `varying` takes the others in turn, launch by launch.
enum class ThreadOrder { varying, forward, reverse, shuffled };
void set_thread_order(ThreadOrder order, uint64_t seed = 0);

struct Launch {
  std::string (*kernel_name)();
  dim3 grid, block;
  size_t shared_bytes, shared_limit;
};

// Throws KernelError if the launch or any thread breaks a rule.
void run_grid(const Launch& launch, const std::function<void()>& thread_body);

// The rest is for code inside a kernel.

// Stops the launch with an error that names the kernel, the block and the thread.
[[noreturn]] void fail(const std::string& problem);

void block_barrier(int line);

// Waits for the lanes of `mask`, then returns what `source_lane` brought. `memory_fence` is for __syncwarp:
// a shuffle does not order memory.
uint64_t warp_exchange(unsigned mask, uint64_t value, int source_lane, bool memory_fence);
int lane_index();

void* shared_memory_begin();
size_t shared_memory_bytes();

// Fails if the address is not shared memory, or if the access races with another thread's.
void check_shared_access(uintptr_t address, size_t bytes, bool write);

}  // namespace fg::emu
