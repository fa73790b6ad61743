// Threads run in a plain loop, on one stack. Only one that has to wait keeps its stack, and the loop then
// goes on with a fresh one. So a kernel without barriers never switches stacks.
#include "engine/emu/scheduler.h"

#include <sys/mman.h>

#include <bit>
#include <cstring>
#include <thread>

#include "engine/emu/fiber.h"
#include "engine/error.h"

namespace fg::emu {

// Kernels know these as threadIdx, blockIdx, blockDim and gridDim.
constinit thread_local uint3 thread_index asm("__emu_thread_index"){}, block_index asm("__emu_block_index"){};
constinit thread_local dim3 block_size asm("__emu_block_size"), grid_size asm("__emu_grid_size");
constinit thread_local bool profiling asm("__emu_profiling") = false;

namespace {

// CUDA allows a thread 512 KiB. The odd size keeps the stacks' tops out of each other's sets in the cache.
constexpr size_t kStackBytes = (576 << 10) + 4096 + 320, kGuardBytes = 1 << 20;
constexpr int64_t kCheckpointWork = 1 << 15;
constexpr auto kStuckAfter = std::chrono::seconds(10);

void keep_first_fault(uint64_t id, const void* site, const std::string& problem) {
  const std::lock_guard lock(grid->mutex);
  if (grid->fault.empty()) grid->fault = grid->describe(id, site, problem);
}

void show_progress() {
  const auto seconds =
      static_cast<int>((std::chrono::steady_clock::now() - grid->began) / std::chrono::seconds(1));
  int due = grid->next_progress;
  if (seconds < due || !grid->next_progress.compare_exchange_strong(due, seconds + std::min(seconds, 30))) {
    return;
  }
  note(text("progress: kernel ", grid->name.load(), " has run ", grid->blocks_done.load(), " of ",
            grid->blocks, " blocks (", 100 * grid->blocks_done / grid->blocks, "%) in ", seconds, " s"));
}

}  // namespace

std::string show(uint3 index) { return text('(', index.x, ", ", index.y, ", ", index.z, ')'); }

uint3 Grid::block_index(uint64_t block) const {
  const dim3 size = launch.grid;
  return {static_cast<unsigned>(block % size.x), static_cast<unsigned>(block / size.x % size.y),
          static_cast<unsigned>(block / size.x / size.y)};
}

std::string Grid::describe(uint64_t id, const void* site, const std::string& problem) const {
  return text(source_line(site), ": kernel ", name.load(), ", ", name_thread(id), ": ", problem);
}

void Grid::report_suspect() const {
  if (!has_suspect || has_race) return;
  report_and_go_on(suspect.site, nullptr, [&] {
    return describe(suspect.id, suspect.site,
                    text("uninitialized read: ", describe_byte(suspect.address), " was never written"));
  });
}

std::string Grid::name_thread(uint64_t id) const {
  return text("block ", show(block_index(id / block_size)), ", thread ",
              show(thread_indices[id % block_size]));
}

std::array<int64_t, 3> position_in_launch() {
  return {static_cast<int64_t>(running->first_id / grid->block_size), running->barriers_passed,
          running->thread->index};
}

void Worker::run_blocks() {
  if (stacks == nullptr) {
    const size_t bytes = kGuardBytes + (kMaxThreads + 2) * kStackBytes;
    stacks = static_cast<char*>(reserve_addresses(bytes));
    if (stacks == nullptr) report("cannot reserve addresses for the threads' stacks. Raise `ulimit -v`.");
    stacks_bytes = bytes;
    mprotect(stacks, kGuardBytes, PROT_NONE);
  }
  if (free_stacks_.size() != kMaxThreads + 1) {  // at first, and after a launch that failed
    free_stacks_.clear();
    for (size_t i = kMaxThreads + 1; i > 0; --i) {
      free_stacks_.push_back(stacks + kGuardBytes + i * kStackBytes);
    }
    for (Thread& one : threads) one.stack = nullptr;
  }
  // The arguments lie among the stacks, where a kernel may read them.
  const size_t call_offset = (stacks_bytes - grid->call.size()) / 256 * 256;
  call_ = std::memcpy(stacks + call_offset, grid->call.data(), grid->call.size());
  dynamic_shared->size = grid->launch.shared_bytes;
  shared_in_use.clear();
  block_size = grid->launch.block;
  grid_size = grid->launch.grid;
  until_checkpoint = kCheckpointWork;
  blocks_taken_ = 0;
  if (!start_block()) return;

  running = this;
  checking = grid->checked ? this : nullptr;
  profiling = profiled = grid->profiled;
  switch_to(next_thread(), &host_stack_pointer_);
  running = checking = nullptr;
  profiling = false;
  free_stacks_.push_back(stack_);
  races.end_block();
  pages.close_shared();
  work += kCheckpointWork - until_checkpoint;
}

// A large grid is taken in runs of blocks, since neighbours share pages.
bool Worker::start_block() {
  if (blocks_taken_ == 0) {
    const uint64_t run = std::clamp<uint64_t>(grid->blocks / 4096, 1, 16);
    block_ = grid->next_block.fetch_add(run);
    if (block_ >= grid->blocks) return false;
    blocks_taken_ = std::min(run, grid->blocks - block_);
  }
  if (grid->stopped) return false;
  const uint64_t block = grid->backward ? grid->blocks - 1 - block_ : block_;
  ++block_;
  --blocks_taken_;
  block_index = grid->block_index(block);
  first_id = block * grid->block_size;
  for (int first = 0; first < grid->block_size; first += warpSize) {
    const unsigned lanes = ~0U >> std::max(first + warpSize - grid->block_size, 0);
    warps[first / warpSize] = {lanes, 0, 0, 0, ~lanes, ~lanes};
  }
  warp_turn_ = lane_turn_ = votes = idle_rounds_ = long_run_ = 0;
  barriers_passed = 0;
  races.start_block(first_id);
  return true;
}

// Null once this worker has no more blocks.
Thread* Worker::next_thread() {
  for (;;) {
    const int index = grid->warp_order[warp_turn_];
    Warp& turn = warps[index];
    while (turn.ready != 0) {
      const int lane = grid->lane_order[lane_turn_++ % warpSize];
      if ((turn.ready >> lane & 1) == 0) continue;
      turn.ready &= ~(1U << lane);
      return &threads[index * warpSize + lane];
    }
    lane_turn_ = 0;
    if (turn.waiting != 0 && complete_warp_operations(*this, index)) continue;
    if (grid->profiled && turn.yielded == 0) traffic.count_requests(index);
    if (++warp_turn_ < grid->warp_order.size()) continue;
    warp_turn_ = 0;
    if (!finish_round()) return nullptr;
  }
}

// Every warp has had its turn. Returns whether there is more to run.
bool Worker::finish_round() {
  bool any_yielded = false;
  for (const int index : grid->warp_order) {
    if (warps[index].yielded == 0) fail_if_warp_is_stuck(*this, index);
    warps[index].ready = std::exchange(warps[index].yielded, 0);
    any_yielded = any_yielded || warps[index].ready != 0;
  }
  if (any_yielded) wait_for_other_blocks();
  if (any_yielded || release_barrier(*this)) return true;
  pages.close_shared();
  ++grid->blocks_done;
  return start_block();
}

// A block whose threads only spin may be waiting for one that has not started. That one then gets a worker.
void Worker::wait_for_other_blocks() {
  stop_if_over();
  if (std::exchange(writes_seen_, writes) != writes) {
    idle_rounds_ = 0;
    ++grid->changes;
  }
  if (++idle_rounds_ < 4) return;
  const Time now = std::chrono::steady_clock::now();
  const uint64_t changes = grid->changes + grid->blocks_done, busy = changes + grid->busy;
  if (std::exchange(changes_seen_, changes) != changes || idle_rounds_ == 4) unchanged_since_ = now;
  if (std::exchange(busy_seen_, busy) != busy || idle_rounds_ == 4) idle_since_ = now;
  if (now - idle_since_ > kStuckAfter) {
    const auto spins = [](const Warp& one) { return one.ready != 0; };
    const auto* stuck = std::find_if(warps.begin(), warps.end(), spins);
    const Thread& first = threads[(stuck - warps.begin()) * warpSize + std::countr_zero(stuck->ready)];
    stop(first, first.site, "deadlock: it spins on a value that no thread changes");
  }
  if (now - unchanged_since_ > std::chrono::milliseconds(4) && grid->next_block < grid->blocks) {
    call_helpers(/*one_more=*/true);
  }
  if (now - idle_since_ < std::chrono::microseconds(200)) return std::this_thread::yield();
  std::this_thread::sleep_for(std::chrono::microseconds(500));
}

void Worker::checkpoint() {
  until_checkpoint = kCheckpointWork;
  work += kCheckpointWork;
  stop_if_over();
  if (!grid->parallel && grid->next_block < grid->blocks) call_helpers(/*one_more=*/false);
  if (idle_rounds_ < 4) ++grid->busy;
  pages.pack_oldest();
  show_progress();
  // A thread that runs this long may be spinning on a plain variable.
  long_run_ = std::exchange(long_runner_, thread) == thread ? long_run_ + 1 : 0;
  if (long_run_ > 8) {
    long_run_ = 0;
    yield(/*spinning=*/false);
  }
}

void Worker::switch_to(Thread* next, void** from) {
  thread = starting_ = next;
  if (next->stack != nullptr) {
    const auto* after = static_cast<const char*>(threads[(next->index + 2) % kMaxThreads].stack_pointer);
    for (int line = 0; after != nullptr && line < 4; ++line) __builtin_prefetch(after + 64 * line);
    thread_index = grid->thread_indices[next->index];
    races.enter_thread(*next);
    stack_ = std::exchange(next->stack, nullptr);
    return switch_stack(from, next->stack_pointer);
  }
  stack_ = free_stacks_.back();
  free_stacks_.pop_back();
  switch_stack(from, prepare_stack(stack_, run_threads));
}

void Worker::run_threads() {
  Worker& self = *running;
  Thread* next = self.starting_;
  for (; next != nullptr && next->stack == nullptr; next = self.next_thread()) {
    self.thread = next;
    next->index = static_cast<int>(next - self.threads.data());
    next->knows = {};
    next->last_poll = nullptr;
    thread_index = grid->thread_indices[next->index];
    self.races.enter_thread(*next);
    self.count_work();
    grid->run(self.call_);
    self.finish_thread();
  }
  void* unused = nullptr;
  if (next == nullptr) switch_stack(&unused, self.host_stack_pointer_);
  self.free_stacks_.push_back(self.stack_);
  self.switch_to(next, &unused);
  __builtin_unreachable();
}

void Worker::finish_thread() {
  races.leave_thread(*this);
  warp().finished |= lane_bit();
  ++writes;
}

void Worker::abandon_thread() {
  warp().excused |= lane_bit();
  finish_thread();
  starting_ = next_thread();
  run_threads();
}

void Worker::suspend() {
  Thread* self = thread;
  races.leave_thread(*this);
  Thread* next = next_thread();
  if (next == self) return races.enter_thread(*self);
  self->stack = stack_;
  switch_to(next, &self->stack_pointer);
}

void Worker::yield(bool spinning) {
  if (!spinning) ++grid->busy;
  warp().yielded |= lane_bit();
  suspend();
}

// After a read of unwritten memory, this fault may be only its effect. Other threads may yet show the cause.
void Worker::fail(const void* site, const std::string& problem) {
  if (!grid->has_suspect || grid->has_race) stop(*thread, site, problem);
  keep_first_fault(first_id + thread->index, site, problem);
  abandon_thread();
}

// Unwritten values can make a kernel run for ever, so the search for their cause is kept short.
void Worker::stop_if_over() {
  if (grid->stopped) leave();
  if (!grid->has_suspect || std::chrono::steady_clock::now() - grid->suspect.time < std::chrono::seconds(2)) {
    return;
  }
  if (in_library) leave();
  grid->report_suspect();
}

void Worker::stop(const Thread& culprit, const void* site, const std::string& problem) {
  keep_first_fault(first_id + culprit.index, site, problem);
  leave();
}

void Worker::leave() {
  grid->stopped = true;
  free_stacks_.clear();
  void* unused = nullptr;
  switch_stack(&unused, host_stack_pointer_);
  __builtin_unreachable();
}

}  // namespace fg::emu
