#include "engine/emu/races.h"

#include <cstring>
#include <thread>

#include "engine/emu/scheduler.h"
#include "engine/error.h"

namespace fg::emu {
namespace {

std::atomic<size_t> site_count = 0;

Record site_bits(const void* site) {
  Record index = reinterpret_cast<uintptr_t>(site) % sites.size();
  for (size_t tries = 0; tries < sites.size(); ++tries, index = (index + 1) % sites.size()) {
    const void* found = sites[index].load(std::memory_order_relaxed);
    if (found == nullptr && sites[index].compare_exchange_strong(found, site)) {
      ++site_count;
      break;
    }
    if (found == site) break;
  }
  return index << 48;
}

bool is_store(Access kind) { return kind >= Access::write && kind <= Access::flag_write; }
bool is_volatile(Access kind) {
  return kind == Access::volatile_read || kind == Access::volatile_write || kind == Access::flag_write;
}

// Whether two accesses need an order. Threads signal each other through atomics and flags, so those need
// none.
bool conflict(Access a, Access b) {
  if (a > b) std::swap(a, b);
  if (is_read(b)) return false;
  if (a == Access::read) return b != Access::compare_and_swap;
  return a == Access::volatile_read ? b <= Access::volatile_write : a <= Access::volatile_write;
}

}  // namespace

uint64_t id_of(Record record) { return record & ((Record{1} << grid->id_bits) - 1); }

void forget_sites_if_many() {
  if (site_count < sites.size() / 4) return;
  for (auto& site : sites) site = nullptr;
  site_count = 0;
}

// ---- Time

void RaceDetector::start_block(uint64_t first_id) {
  first_id_ = first_id;
  running_block_.store(first_id, std::memory_order_release);
  id_bits_ = grid->id_bits;
  id_mask_ = (Record{1} << id_bits_) - 1;
  block_size_ = grid->block_size;
  time_ = 1;
  barrier_time_ = acquired_ = gathered_ = 0;
  fenced_ = fenced_device_ = false;
  stores_.clear();
  volatile_sites_.clear();
  std::fill_n(warps_.begin(), grid->warp_order.size(), WarpTimes{});
}

void RaceDetector::enter_thread(Thread& thread) {
  thread_ = &thread;
  const Record block_now = (time_ << id_bits_ | first_id_) & kWhoAndWhen;
  now_ = block_now + thread.index;
  settled_now_ = block_now | kSettled;
}

void RaceDetector::leave_thread(Worker& worker) {
  finish_stores(worker);
  if (thread_->knows.watched != nullptr) acquire();
}

void RaceDetector::tick() {
  ++time_;
  enter_thread(*thread_);
}

void RaceDetector::pass_barrier() {
  barrier_time_ = ++time_;
  acquired_ = gathered_;
}

void RaceDetector::meet_lanes(int warp) {
  warps_[warp].met = ++time_;
  warps_[warp].acquired = warps_[warp].gathered;
}

// After a __syncwarp of some lanes, each knows what any of them knew.
void RaceDetector::sync_lanes(int warp, unsigned lanes, bool whole_warp) {
  ++time_;
  if (whole_warp) {
    warps_[warp].synced = time_;
    return;
  }
  auto* times = &lane_times_[warp * size_t{warpSize}];
  std::array<uint64_t, warpSize> known{};
  if (!std::exchange(warps_[warp].has_parts, true)) std::fill_n(times, warpSize, known);
  for (int lane = 0; lane < warpSize; ++lane) {
    if ((lanes >> lane & 1) == 0) continue;
    for (int other = 0; other < warpSize; ++other) known[other] = std::max(known[other], times[lane][other]);
    known[lane] = time_;
  }
  for (int lane = 0; lane < warpSize; ++lane) {
    if ((lanes >> lane & 1) != 0) times[lane] = known;
  }
}

// By barriers and warp operations alone. A shuffle does not make a write visible, but a read before it is
// over.
bool RaceDetector::is_ordered(Record earlier, bool writing) const {
  const uint64_t index = (earlier & id_mask_) - first_id_, time = (earlier & kWhoAndWhen) >> id_bits_;
  if (index >= block_size_) return false;
  const uint64_t own = (now_ & id_mask_) - first_id_;
  if (time < barrier_time_ || index == own) return true;
  if (index / warpSize != own / warpSize) return false;
  const WarpTimes& warp = warps_[own / warpSize];
  if (time < warp.synced || (writing && time < warp.met && is_read(kind_of(earlier)))) return true;
  return warp.has_parts && time < lane_times_[own][index % warpSize];
}

// ---- Fences

void RaceDetector::fence(bool whole_device) {
  tick();
  thread_->knows.fence_time = time_;
  fenced_ = true;
  fenced_device_ = fenced_device_ || whole_device;
}

// It covers the thread's accesses before its fence, and those of others that a barrier put before this point.
void RaceDetector::release(const void* address) {
  if (!fenced_) return;
  Releases& all = grid->releases;
  const std::lock_guard lock(all.mutex);
  if (std::exchange(thread_->knows.release_time, time_) != time_) {
    const WarpTimes& warp = warps_[thread_->index / warpSize];
    all.by_block[first_id_].push_back({++all.count, time_, thread_->index, thread_->knows.fence_time,
                                       warp.met, barrier_time_, fenced_device_});
  }
  all.latest_at(address) = all.count.load();
}

// A hook runs before its load, so we ask what the thread has read only when it matters.
void RaceDetector::watch(const void* address) {
  if (thread_->knows.watched != nullptr) acquire();
  thread_->knows.watched = address;
}

void RaceDetector::acquire() {
  ThreadKnowledge& knows = thread_->knows;
  knows.acquired = std::max(knows.acquired, grid->releases.latest_at(knows.watched).load());
  WarpTimes& warp = warps_[thread_->index / warpSize];
  warp.gathered = std::max(warp.gathered, knows.acquired);
  gathered_ = std::max(gathered_, knows.acquired);
}

bool RaceDetector::is_released(Record earlier) {
  if (thread_->knows.watched != nullptr) acquire();
  const uint64_t known =
      std::max({thread_->knows.acquired, warps_[thread_->index / warpSize].acquired, acquired_});
  if (known == 0) return false;
  const uint64_t id = earlier & id_mask_, time = (earlier & kWhoAndWhen) >> id_bits_;
  const int index = static_cast<int>(id % block_size_);
  const std::lock_guard lock(grid->releases.mutex);
  const auto& releases = grid->releases.by_block[id - index];
  for (auto one = releases.rbegin(); one != releases.rend() && one->time >= time; ++one) {
    if (one->number > known || (!one->whole_device && id - index != first_id_)) continue;
    if (time < one->block_time || (index / warpSize == one->thread / warpSize && time < one->warp_time)) {
      return true;
    }
    const bool is_signal =
        kind_of(earlier) >= Access::flag_write || kind_of(earlier) == Access::volatile_read;
    if (index == one->thread && (time < one->thread_time || is_signal)) return true;
  }
  return false;
}

// After a fence it is a signal. So it is where all the block's threads write to one place.
Access RaceDetector::classify_volatile_write(const void* address, const void* site) {
  if (thread_->knows.fence_time != 0) return Access::atomic;
  for (auto& [known_site, only_address] : volatile_sites_) {
    if (known_site != site) continue;
    if (only_address != address) only_address = nullptr;
    return only_address != nullptr ? Access::flag_write : Access::volatile_write;
  }
  volatile_sites_.emplace_back(site, address);
  return Access::flag_write;
}

// ---- Accesses

// 0 for the same warp, 1 for the same block, and 2 for any other. `a` is of this block.
int RaceDetector::distance(Record a, Record b) const {
  const uint64_t index = (b & id_mask_) - first_id_;
  return index >= block_size_ ? 2 : index / warpSize != ((a & id_mask_) - first_id_) / warpSize ? 1 : 0;
}

bool RaceDetector::races_with(Record earlier, Access kind, const void* address) {
  if (earlier == 0) return false;
  const Access before = kind_of(earlier);
  const bool flags_of_a_warp = kind == Access::flag_write && before == kind && distance(now_, earlier) == 0;
  if ((!conflict(before, kind) && !flags_of_a_warp) || is_ordered(earlier, !is_read(kind))) return false;
  // The last thread to count on a counter may reset it.
  if (kind == Access::write && before >= Access::atomic && thread_->knows.watched == address) return false;
  return !is_released(earlier);
}

// Where a read or an atomic goes, or kSlots if the cell needs no record of it. The cell keeps the two that
// lie farthest apart, since whatever is ordered after both is most likely ordered after the rest.
int RaceDetector::slot_for(const Cell& cell, Slot first) const {
  const Record one = peek(cell[first]), other = peek(cell[kOther]);
  if ((one & kWhoAndWhen) == now_) return kSlots;
  if (one == 0 || is_ordered(one, false)) return first;
  if (other == 0) return kOther;
  if ((other & kWhoAndWhen) == now_) return kSlots;
  if (distance(now_, one) == 2) {  // the two must be of different blocks
    const uint64_t a = one & id_mask_, b = other & id_mask_;
    const bool near = std::max(a, b) - std::min(a, b) < block_size_;
    return near && distance(now_, other) == 2 && a / block_size_ == b / block_size_ ? kOther : kSlots;
  }
  return is_ordered(other, false) || distance(one, now_) > distance(one, other) ? kOther : kSlots;
}

void RaceDetector::observe(Worker& worker, Page& page, const char* address, Access kind, const void* site) {
  if (is_read(kind)) {  // most reads are of what many have read before, and need no lock
    const Page::Cells cells = page.cells.load(std::memory_order_acquire);
    if (cells.bits != 0) {
      const Cell& cell = cells.begin()[static_cast<size_t>(address - page.begin) >> cells.shift()];
      const Record write = peek(cell[kWrite]);
      if (peek(cell[kAtomic]) == 0 && (write == 0 || is_ordered(write, false)) &&
          slot_for(cell, kRead) == kSlots) {
        return;
      }
    }
  }
  update(worker, page, address, kind, site);
}

// Another core may have recorded its store and not yet made it. We must see its value to compare ours.
void RaceDetector::wait_until_stored(Record earlier) {
  const uint64_t block = (earlier & id_mask_) / block_size_ * block_size_;
  waiting_ = true;
  for (size_t i = 0; i < workers.size() && workers[i] != nullptr; ++i) {
    const RaceDetector& other = workers[i].load()->races;
    const uint64_t steps = other.steps_;
    while (other.running_block_ == block && other.steps_ == steps && !other.waiting_) {
      std::this_thread::yield();
    }
  }
  waiting_ = false;
}

// The cell has two readers. If they are of different blocks and nobody wrote it, any write will race with one
// of them, so the first is settled for good. Else the second is, for its block and until the clock ticks, if
// the whole block has seen the last write.
void RaceDetector::settle_reads(Cell& cell) const {
  const Record write = cell[kWrite];
  if (cell[kAtomic] != 0) return;
  if (write == 0 && distance(now_, cell[kRead]) == 2) {
    cell[kRead] |= kSettled;
  } else if (write == 0 || (distance(now_, write) < 2 && (write & kWhoAndWhen) >> id_bits_ < barrier_time_)) {
    cell[kOther] |= kSettled;
  }
}

void RaceDetector::update(Worker& worker, Page& page, const char* address, Access kind, const void* site) {
  const bool locks = grid->parallel.load(std::memory_order_relaxed) && page.space != Space::shared;
  Record now = site_bits(site) | static_cast<Record>(kind) << 45 | now_, racer = 0;
  for (Record stored = 0;;) {
    if (locks) page.lock();
    if (page.cells.load(std::memory_order_relaxed).bits == 0) worker.pages.open(page, page.packed_shift);
    const Page::Cells cells = page.cells.load(std::memory_order_relaxed);
    const size_t bytes = size_t{1} << cells.shift(), offset = address - page.begin;
    Cell& cell = cells.begin()[offset >> cells.shift()];
    const Record write = cell[kWrite];
    if (locks && is_store(kind) && write != stored && (write & kSettled) == 0 && write != 0 &&
        distance(now_, write) == 2) {
      page.unlock();
      wait_until_stored(stored = write);
      continue;
    }

    for (int slot = 0; slot < kSlots && racer == 0; ++slot) {
      if (races_with(cell[slot], kind, address)) racer = cell[slot];
    }
    if (racer != 0 && is_store(kind) && is_store(kind_of(racer))) {
      stores_.push_back({address, bytes, {}, now, std::exchange(racer, 0)});
      std::memcpy(stores_.back().before.data(), address, bytes);
      now |= kSettled;  // its value is in memory already
    }
    if (kind == Access::write || kind == Access::volatile_write) {
      cell = {now, 0, 0, 0};
    } else if (const int slot = slot_for(cell, is_read(kind) ? kRead : kAtomic); slot != kSlots) {
      cell[slot] = now;
      if (slot == kOther && is_read(kind)) settle_reads(cell);
    }
    if (kind >= Access::flag_write) {
      cell[kRead] &= ~kSettled;
      cell[kOther] &= ~kSettled;
    }
    if (!is_read(kind)) {
      page.written.add(offset, bytes);
      if (page.has_settled_words) settled_byte(address) &= ~settled_bits(address, bytes);
    } else if ((cell[kRead] & kSettled) != 0 && bytes >= 4) {
      page.has_settled_words = true;
      settled_byte(address) |= settled_bits(address, bytes);
    }
    if (locks) page.unlock();
    if (racer != 0) fail(worker, address, now, racer);
    return;
  }
}

void RaceDetector::finish_stores(Worker& worker) {
  steps_.store(steps_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  for (; !stores_.empty(); stores_.pop_back()) {
    const Store& store = stores_.back();
    if (std::memcmp(store.address, store.before.data(), store.bytes) != 0) {
      fail(worker, store.address, store.now, store.earlier);
    }
  }
}

std::string RaceDetector::describe(const char* address, Record now, Record earlier) const {
  const auto verb = [](Record record) {
    return is_read(kind_of(record))           ? "reads"
           : kind_of(record) < Access::atomic ? "writes"
                                              : "atomically updates";
  };
  const bool shared = __emu::space_of(address) == Space::shared;
  std::string kind = shared ? "race in shared memory" : "race in global memory";
  const char* advice =
      "Blocks run in any order: use atomics, a second kernel, or a __threadfence before a signal.";
  if (distance(now, earlier) < 2) {
    advice = is_store(kind_of(now)) && is_store(kind_of(earlier))
                 ? "Give each thread its own element, use an atomic, or add the missing barrier."
                 : "Add the missing barrier (__syncthreads) between the two, or use atomics.";
  }
  if (distance(now, earlier) == 0 && is_volatile(kind_of(now)) && is_volatile(kind_of(earlier))) {
    kind = "volatile warp-synchronous code";
    advice = "Since Volta the lanes of a warp need not run in step: use __syncwarp or a shuffle.";
  }
  return grid->describe(
      now & id_mask_, site_of(now),
      text(kind, ": it ", verb(now), ' ', describe_byte(address), "\n  ", source_line(site_of(earlier)), ": ",
           grid->name_thread(earlier & id_mask_), ' ', verb(earlier), " it too. ", advice));
}

// A launch reports only its first race, since one missing barrier makes many.
void RaceDetector::fail(Worker& worker, const char* address, Record now, Record earlier) const {
  if (grid->has_race || grid->has_race.exchange(true)) return;
  if (!in_library) {
    return report_and_go_on(site_of(now), site_of(earlier), [&] { return describe(address, now, earlier); });
  }
  {
    const std::lock_guard lock(grid->mutex);
    grid->fault = describe(address, now, earlier);
  }
  worker.leave();
}

}  // namespace fg::emu
