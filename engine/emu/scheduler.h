// Runs a CUDA grid on the CPU. Each core has a worker, which takes one block after another. A thread runs
// until it ends or has to wait, and a warp runs as far as it can before the next one starts.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/emu/include/emu/launch.h"
#include "engine/emu/races.h"
#include "engine/emu/shadow.h"
#include "engine/emu/traffic.h"

namespace fg::emu {

inline constexpr int kMaxThreads = 1024, kMaxWorkers = 1024;

// A correct kernel gives the same result in any order. `varying` takes the others in turn, launch by launch.
// That is the emu device's way. A program runs forward, as a GPU mostly does.
enum class ThreadOrder { varying, forward, reverse, shuffled };
void set_thread_order(ThreadOrder order, uint64_t seed = 0);

std::string show(uint3 index);

using Time = std::chrono::steady_clock::time_point;

// The launch that is running. There is one, since launches take turns.
struct Grid {
  uint3 block_index(uint64_t block) const;
  std::string name_thread(uint64_t id) const;  // "block (x, y, z), thread (x, y, z)"
  std::string describe(uint64_t id, const void* site, const std::string& problem) const;
  void report_suspect() const;

  __emu::Launch launch{"", 1, 1};
  std::string call;  // the bytes that `run` takes: the kernel and its arguments
  void (*run)(const void*) = nullptr;
  std::atomic<const char*> name = "";
  size_t shared_limit = 0;  // for static and dynamic shared memory together
  bool checked = true, profiled = false, backward = false;
  uint64_t blocks = 0;
  int block_size = 0, id_bits = 0;  // a thread's id is its number in the grid
  std::vector<uint3> thread_indices;
  std::vector<int> warp_order, lane_order;
  Time began;

  // A read of unwritten memory is a fault of its own only if no race turns out to be its cause.
  struct Suspect {
    uint64_t id;
    const void *site, *address;
    Time time;
  } suspect{};
  std::atomic<bool> parallel = false, stopped = false, has_suspect = false, has_race = false;
  std::atomic<bool> is_pure = true;  // it has not printed, or read the clock
  std::mutex mutex;
  std::string fault;  // the first that a thread could not go on from
  Releases releases;

  alignas(64) std::atomic<uint64_t> next_block = 0;
  std::atomic<uint64_t> blocks_done = 0, changes = 0,
                        busy = 0;      // the last two only show that something moves
  std::atomic<int> next_progress = 0;  // in seconds
};
inline Grid* grid = nullptr;

enum class WarpOperation { shuffle, ballot, match, sync, active_lanes, matrix };

struct Thread {
  int index = 0;
  void* stack_pointer = nullptr;  // while it waits
  char* stack = nullptr;

  // The barrier or warp operation that it waits in.
  const void* site = nullptr;
  int line = 0, source_lane = 0;
  WarpOperation operation{};
  unsigned mask = 0;
  bool may_be_unused = false;
  uint64_t sent = 0, received = 0;

  const void* last_poll = nullptr;
  unsigned polls = 0;
  ThreadKnowledge knows;
};

struct Warp {
  unsigned ready, yielded, waiting, at_barrier, finished;  // a bit for each lane
  unsigned excused;  // lanes that nobody need wait for: they do not exist, or returned early
};

struct Worker {
  void run_blocks();  // until none is left, or the launch has failed

  // For the running thread.
  void suspend();             // until it is ready again
  void yield(bool spinning);  // `spinning` if it can do nothing until another thread writes
  [[noreturn]] void abandon_thread();
  Warp& warp() { return warps[thread->index / warpSize]; }
  unsigned lane_bit() const { return 1U << thread->index % warpSize; }

  // Counts an access or a thread. Now and then it shows progress, or calls other cores to help.
  void count_work() {
    if (--until_checkpoint == 0) checkpoint();
  }

  // These end the launch with a report. `problem` is "kind: what is wrong".
  [[noreturn, gnu::noinline]] void fail(const void* site, const std::string& problem);
  [[noreturn]] void stop(const Thread& culprit, const void* site, const std::string& problem);
  [[noreturn]] void leave();  // without a report of its own

  bool is_own_stack(const void* address) const {
    return static_cast<size_t>(static_cast<const char*>(address) - stacks) < stacks_bytes;
  }

  char* stacks = nullptr;
  size_t stacks_bytes = 0;
  Thread* thread = nullptr;
  uint64_t first_id = 0;  // of the block's threads
  int64_t until_checkpoint = 0, work = 0;
  bool profiled = false;
  uint64_t writes = 0;
  int votes = 0, barrier_result = 0;
  int64_t barriers_passed = 0;
  RaceDetector races;
  OpenPages pages;
  WarpTraffic traffic;
  std::unordered_map<const void*, Allocation*> shared_variables;
  Allocation* dynamic_shared = nullptr;
  std::vector<const Allocation*> shared_in_use;
  std::array<Warp, kMaxThreads / warpSize> warps{};
  std::array<Thread, kMaxThreads> threads;

 private:
  [[noreturn]] static void run_threads();
  Thread* next_thread();
  bool start_block();
  bool finish_round();
  void wait_for_other_blocks();
  [[gnu::noinline]] void checkpoint();
  void switch_to(Thread* next, void** from);
  void finish_thread();
  void stop_if_over();

  void* host_stack_pointer_ = nullptr;
  const void* call_ = nullptr;
  char* stack_ = nullptr;  // the one in use
  std::vector<char*> free_stacks_;
  Thread* starting_ = nullptr;
  size_t warp_turn_ = 0, lane_turn_ = 0;
  uint64_t block_ = 0, blocks_taken_ = 0;
  const Thread* long_runner_ = nullptr;
  int long_run_ = 0;
  uint64_t writes_seen_ = 0, changes_seen_ = 0, busy_seen_ = 0;
  int idle_rounds_ = 0;
  Time unchanged_since_, idle_since_;
};

// This core's worker while it runs a kernel, and the same if the launch is checked.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local Worker *running = nullptr,
                                                                        *checking = nullptr;

inline std::array<std::atomic<Worker*>, kMaxWorkers> workers;  // all that there are, then nulls
void call_helpers(bool one_more);  // as many as there are other cores, or one more than now

// Of the running thread: its block's number, the barriers that it has passed, and its number in the block.
std::array<int64_t, 3> position_in_launch();

// From warps.cpp.
bool complete_warp_operations(Worker& worker, int warp);  // those that only waited for lanes that have ended
void fail_if_warp_is_stuck(Worker& worker, int warp);
bool release_barrier(Worker& worker);  // false if all threads have finished instead

}  // namespace fg::emu
