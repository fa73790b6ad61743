// Finds races. Two accesses to a byte race if one of them writes and nothing orders them. That does not
// depend on which ran first, so one run finds it. What orders them:
//   - within a block, a barrier between the two, and within a warp, a __syncwarp
//   - anywhere, a fence and then an atomic or volatile write by one thread, which the other has since read
// Each block has a clock, which ticks at each of these. A record holds the thread and the time of an access.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "engine/emu/shadow.h"

namespace fg::emu {

struct Thread;
struct Worker;

// The writes by which threads let others see what they did before a fence. They are numbered in the order in
// which they ran. A thread that reads one is taken to know all earlier ones, which errs on the side of
// silence.
struct Releases {
  struct Release {
    uint64_t number, time;
    int thread;
    uint64_t thread_time, warp_time, block_time;  // it covers the accesses before these
    bool whole_device;
  };

  std::atomic<uint64_t>& latest_at(const void* address) {
    return latest[reinterpret_cast<uintptr_t>(address) * 0x9E3779B97F4A7C15 >> 56];
  }

  std::atomic<uint64_t> count = 0;
  std::array<std::atomic<uint64_t>, 256> latest{};
  std::mutex mutex;
  std::unordered_map<uint64_t, std::vector<Release>> by_block;
};

struct ThreadKnowledge {
  uint64_t fence_time = 0, release_time = 0;
  uint64_t acquired = 0;          // the latest release that it has read
  const void* watched = nullptr;  // where it made its last atomic access or volatile read
};

// One for each worker, for the block that it runs.
class RaceDetector {
 public:
  void start_block(uint64_t first_id);
  void end_block() { running_block_ = kNoBlock; }
  void enter_thread(Thread& thread);
  void leave_thread(Worker& worker);

  void pass_barrier();
  void sync_lanes(int warp, unsigned lanes, bool whole_warp);
  void meet_lanes(int warp);
  void fence(bool whole_device);
  void release(const void* address);  // before an atomic or volatile write
  void watch(const void* address);    // at an atomic access or a volatile read
  Access classify_volatile_write(const void* address, const void* site);

  // Before any write: the thread's last one is now in memory.
  void finish_stores(Worker& worker);

  // Records an access to the cell of `address`, and reports any race.
  void observe(Worker& worker, Page& page, const char* address, Access kind, const void* site);

  // Most reads are of what two threads have read before, and a third tells nothing new. This is their short
  // way.
  [[gnu::always_inline]] bool needs_no_record(const char* address, size_t bytes) const {
    if (bytes > 16 || !std::has_single_bit(bytes) || reinterpret_cast<uintptr_t>(address) % bytes != 0) {
      return false;
    }
    const unsigned words = settled_bits(address, bytes);
    if ((settled_byte(address).load(std::memory_order_relaxed) & words) == words) return true;

    const Page* page = find_page(address);
    if (page == nullptr) return false;
    const Page::Cells cells = page->cells.load(std::memory_order_acquire);
    const size_t offset = reinterpret_cast<uintptr_t>(address) % kPageBytes;
    if (cells.bits == 0 || size_t{1} << cells.shift() != bytes || offset + bytes > page->size) {
      return false;
    }
    const Cell& cell = cells.begin()[offset / bytes];
    const Record first = peek(cell[kRead]), second = peek(cell[kOther]);
    return (first & kSettled) != 0 || (second & (kSettled | kWhoAndWhen)) - settled_now_ < block_size_;
  }

 private:
  static constexpr uint64_t kNoBlock = ~uint64_t{0};

  struct WarpTimes {
    uint64_t synced, met;         // the last __syncwarp of all lanes, and the last operation of any kind
    uint64_t acquired, gathered;  // releases known to all lanes, and to any
    bool has_parts;
  };
  // A store that raced with another. It is harmless if it leaves the value as it was.
  struct Store {
    const char* address;
    size_t bytes;
    std::array<char, 16> before;
    Record now, earlier;
  };

  void tick();
  void acquire();
  int distance(Record a, Record b) const;
  bool is_ordered(Record earlier, bool writing) const;
  [[gnu::noinline]] bool is_released(Record earlier);
  bool races_with(Record earlier, Access kind, const void* address);
  int slot_for(const Cell& cell, Slot first) const;
  void settle_reads(Cell& cell) const;
  [[gnu::noinline]] void wait_until_stored(Record earlier);
  [[gnu::noinline, gnu::flatten]] void update(Worker& worker, Page& page, const char* address, Access kind,
                                              const void* site);
  std::string describe(const char* address, Record now, Record earlier) const;
  [[gnu::noinline]] void fail(Worker& worker, const char* address, Record now, Record earlier) const;

  Thread* thread_ = nullptr;
  Record now_ = 0;          // the running thread and the time
  Record settled_now_ = 0;  // the same for the block's first thread, and marked as settled
  uint64_t first_id_ = 0, id_mask_ = 0, block_size_ = 0;
  int id_bits_ = 0;
  uint64_t time_ = 0, barrier_time_ = 0, acquired_ = 0, gathered_ = 0;
  bool fenced_ = false, fenced_device_ = false;
  std::vector<Store> stores_;
  std::vector<std::pair<const void*, const void*>>
      volatile_sites_;  // with the one address that each has written
  std::array<WarpTimes, 32> warps_{};
  std::array<std::array<uint64_t, warpSize>, 1024> lane_times_;  // after a __syncwarp of some lanes

  // For other workers to see.
  alignas(64) std::atomic<uint64_t> running_block_ = kNoBlock, steps_ = 0;
  std::atomic<bool> waiting_ = false;
};

uint64_t id_of(Record record);
void forget_sites_if_many();  // between launches

// Once a launch has run unchecked, a byte may have been written without our knowing.
inline bool skipped_checks = false;

}  // namespace fg::emu
