#include "engine/emu/scheduler.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <deque>
#include <exception>
#include <ios>
#include <mutex>
#include <numeric>
#include <utility>

#include "engine/emu/fiber.h"
#include "engine/emu/race_detector.h"
#include "engine/emu/traffic.h"
#include "engine/random.h"

namespace fg::emu {
namespace {

constexpr size_t kMaxThreads = 1024;
constexpr size_t kMaxSharedBytes =
    64 << 10;  // with opting in, on sm_75: the least of the cards that we build for

enum class State { ready, at_barrier, at_warp_operation, finished };

struct Thread {
  Fiber fiber;
  dim3 index;
  State state = State::finished;
  int barrier_line = 0;
  unsigned mask = 0;  // the warp operation that it waits in
  int source_lane = 0;
  uint64_t sent = 0, received = 0;
};

struct Warp {
  unsigned waiting = 0;  // a bit for each lane that is in a warp operation
  uint64_t phase = 0;
};

// The block being run. There is one, since launches take turns.
struct Block {
  const Launch* launch = nullptr;
  const std::function<void()>* body = nullptr;
  std::deque<Thread> threads;
  std::array<Warp, kMaxThreads / warpSize> warps;
  int size = 0, current = 0;
  uint64_t phase = 0;
  std::exception_ptr error;
  RaceDetector races;
  alignas(16) std::array<char, kMaxSharedBytes> shared;
} block;

std::mutex launch_mutex;
ThreadOrder chosen_order = ThreadOrder::varying;
uint64_t order_seed = 0;
int64_t launches = 0;

std::string show(dim3 index) { return text('(', index.x, ", ", index.y, ", ", index.z, ')'); }

[[noreturn]] void fail_at(int thread, const std::string& problem) {
  throw KernelError("kernel ", block.launch->kernel_name(), ", block ", show(blockIdx), ", thread ",
                    show(block.threads[thread].index), ": ", problem);
}

void check_limits(const Launch& launch) {
  const auto require = [&](bool holds, const char* rule) {
    if (holds) return;
    throw KernelError("kernel ", launch.kernel_name(), ", grid ", show(launch.grid), ", block ",
                      show(launch.block), ", ", launch.shared_bytes, " shared bytes: ", rule);
  };
  const dim3 grid = launch.grid, size = launch.block;
  require(std::min({grid.x, grid.y, grid.z, size.x, size.y, size.z}) > 0,
          "the grid and the block must not be empty");
  require(1.0 * size.x * size.y * size.z <= kMaxThreads && size.z <= 64,
          "a block has at most 1024 threads, and 64 in z");
  require(grid.x <= INT32_MAX && grid.y <= 65535 && grid.z <= 65535,
          "a grid has at most 2^31 - 1 blocks in x, and 65535 in y and z");
  require(launch.shared_bytes <= std::min(launch.shared_limit, kMaxSharedBytes),
          "a block has 48 KiB of shared memory, or up to 64 KiB after allow_shared_bytes");
}

std::vector<int64_t> order_of(int64_t count) {
  const auto order =
      chosen_order == ThreadOrder::varying ? static_cast<ThreadOrder>(1 + launches % 3) : chosen_order;
  if (order == ThreadOrder::shuffled) return shuffled_order(count, order_seed, launches);
  std::vector<int64_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  if (order == ThreadOrder::reverse) std::reverse(indices.begin(), indices.end());
  return indices;
}

void thread_entry() {
  try {
    (*block.body)();
  } catch (...) {  // an exception cannot cross from a fiber's stack to the caller's
    block.error = std::current_exception();
  }
  block.threads[block.current].state = State::finished;
}

// Until each of the warp's threads has finished or waits at a barrier.
void run_warp(int warp, const std::vector<int64_t>& lanes) {
  for (bool moved = true; moved;) {
    moved = false;
    for (const int64_t lane : lanes) {
      const int index = warp * warpSize + static_cast<int>(lane);
      if (index >= block.size || block.threads[index].state != State::ready) continue;
      block.current = index;
      threadIdx = block.threads[index].index;
      in_kernel = true;
      block.threads[index].fiber.resume();
      in_kernel = false;
      if (block.error) std::rethrow_exception(std::exchange(block.error, nullptr));
      moved = true;
    }
  }
  if (counted_traffic != nullptr) count_requests((*counted_traffic)[block.launch->kernel_name()]);
  if (const unsigned waiting = block.warps[warp].waiting; waiting != 0) {
    const int stuck = warp * warpSize + std::countr_zero(waiting);
    fail_at(stuck, text("bad mask: a warp operation waits for the lanes 0x", std::hex,
                        block.threads[stuck].mask, ", but only 0x", waiting, " reach it"));
  }
}

// Lets the threads through the barrier that they all wait at.
// Returns false if they have all finished instead.
bool release_barrier() {
  const auto begin = block.threads.begin(), end = begin + block.size;
  const auto waiter = std::find_if(begin, end, [](const Thread& t) { return t.state == State::at_barrier; });
  if (waiter == end) return false;
  for (int index = 0; index < block.size; ++index) {
    Thread& thread = block.threads[index];
    if (thread.state == State::finished || thread.barrier_line != waiter->barrier_line) {
      fail_at(index, text("divergent barrier: it never reaches the __syncthreads on line ",
                          waiter->barrier_line, ", where thread ", show(waiter->index), " waits"));
    }
    thread.state = State::ready;
  }
  return true;
}

void run_block(const std::vector<int64_t>& warps, const std::vector<int64_t>& lanes) {
  std::memset(block.shared.data(), 0xFF, block.launch->shared_bytes);  // NaN
  block.warps.fill({});
  for (int index = 0; index < block.size; ++index) {
    block.threads[index].state = State::ready;
    block.threads[index].fiber.reset(thread_entry);
  }
  do {
    ++block.phase;
    for (const int64_t warp : warps) run_warp(static_cast<int>(warp), lanes);
  } while (release_barrier());
}

dim3 unflatten(int64_t index, dim3 size) {
  return {static_cast<unsigned>(index % size.x), static_cast<unsigned>(index / size.x % size.y),
          static_cast<unsigned>(index / size.x / size.y)};
}

// The last lane to arrive hands every lane of the mask its value.
void complete_warp_operation(int first_thread, unsigned mask) {
  for (int lane = 0; lane < warpSize; ++lane) {
    if ((mask >> lane & 1) == 0) continue;
    Thread& thread = block.threads[first_thread + lane];
    if (thread.mask != mask) {
      fail_at(first_thread + lane, "bad mask: the lanes of a warp operation name different masks");
    }
    thread.received = block.threads[first_thread + thread.source_lane].sent;
    thread.state = State::ready;
  }
}

}  // namespace

void set_thread_order(ThreadOrder order, uint64_t seed) {
  chosen_order = order;
  order_seed = seed;
  launches = 0;
}

void run_grid(const Launch& launch, const std::function<void()>& thread_body) {
  check_limits(launch);
  const std::lock_guard lock(launch_mutex);
  ++launches;
  block.launch = &launch;
  block.body = &thread_body;
  block.size = static_cast<int>(launch.block.x * launch.block.y * launch.block.z);
  block.races.cover(ceil_div(static_cast<int64_t>(launch.shared_bytes), 4));
  while (std::ssize(block.threads) < block.size) block.threads.emplace_back();
  for (int index = 0; index < block.size; ++index) {
    block.threads[index].index = unflatten(index, launch.block);
  }
  gridDim = launch.grid;
  blockDim = launch.block;

  const std::vector<int64_t> warps = order_of(ceil_div(block.size, warpSize)), lanes = order_of(warpSize);
  for (const int64_t index : order_of(int64_t{gridDim.x} * gridDim.y * gridDim.z)) {
    blockIdx = unflatten(index, gridDim);
    run_block(warps, lanes);
  }
}

void fail(const std::string& problem) {
  if (!in_kernel) throw KernelError("host code cannot read or write device memory, except through a copy");
  fail_at(block.current, problem);
}

void block_barrier(int line) {
  Thread& thread = block.threads[block.current];
  thread.state = State::at_barrier;
  thread.barrier_line = line;
  thread.fiber.pause();
}

int lane_index() { return block.current % warpSize; }

uint64_t warp_exchange(unsigned mask, uint64_t value, int source_lane, bool memory_fence) {
  const int lane = lane_index();
  if ((mask >> lane & 1) == 0 || (mask >> source_lane & 1) == 0) {
    fail(text("bad mask: lane ", lane, " reads lane ", source_lane, ", and 0x", std::hex, mask,
              " must name both"));
  }
  Thread& thread = block.threads[block.current];
  Warp& warp = block.warps[block.current / warpSize];
  thread.state = State::at_warp_operation;
  thread.mask = mask;
  thread.source_lane = source_lane;
  thread.sent = value;
  warp.waiting |= 1U << lane;
  if ((warp.waiting & mask) == mask) {
    complete_warp_operation(block.current - lane, mask);
    warp.waiting &= ~mask;
    if (memory_fence) ++warp.phase;
  }
  thread.fiber.pause();
  return thread.received;
}

void* shared_memory_begin() { return block.shared.data(); }
size_t shared_memory_bytes() { return block.launch->shared_bytes; }

void check_shared_access(uintptr_t address, size_t bytes, bool write) {
  const uintptr_t offset = address - reinterpret_cast<uintptr_t>(block.shared.data());
  if (offset >= shared_memory_bytes()) {
    fail("a kernel cannot read or write host memory. Copy it to the device first.");
  }
  const int warp = block.current / warpSize;
  const RaceDetector::Access now{block.current, warp, block.phase, block.warps[warp].phase, write};
  for (size_t word = offset / 4; word * 4 < offset + bytes; ++word) {
    const auto other = block.races.observe(word, now);
    if (!other) continue;
    const std::string who = other->thread == RaceDetector::kSeveral
                                ? "other threads"
                                : "thread " + show(block.threads[other->thread].index);
    fail(text("missing barrier: it ", write ? "writes" : "reads", " byte ", word * 4,
              " of shared memory, which ", who, other->write ? " wrote" : " read",
              " with no __syncthreads between"));
  }
}

}  // namespace fg::emu
