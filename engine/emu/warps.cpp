// Where threads meet: barriers, and the operations of a warp.
#include <bit>

#include "engine/emu/scheduler.h"
#include "engine/error.h"

namespace fg::emu {
namespace {

template <class Visit>
void for_each_lane(unsigned lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

// The waiting lanes that are in the same operation as `one`.
unsigned lanes_with(const Thread& one, const Thread* lanes, unsigned waiting) {
  unsigned same = 0;
  for_each_lane(waiting, [&](int lane) {
    const Thread& other = lanes[lane];
    if (other.operation == one.operation && other.mask == one.mask && other.line == one.line) {
      same |= 1U << lane;
    }
  });
  return same;
}

// A lane that takes no part gives 0. The last lanes of a reduction read such lanes, and drop the value.
void exchange(Worker& worker, Thread* lanes, unsigned present) {
  unsigned sources = 0;
  for_each_lane(present, [&](int lane) { sources |= 1U << lanes[lane].source_lane; });
  for_each_lane(present, [&](int lane) {
    Thread& thread = lanes[lane];
    const bool exists = (present >> thread.source_lane & 1) != 0;
    thread.received = exists ? lanes[thread.source_lane].sent : 0;
    if (!thread.may_be_unused && (sources & present) == 0) {
      worker.stop(thread, thread.site,
                  text("bad mask: lane ", lane, " reads lane ", thread.source_lane, ", which takes no part"));
    }
    if ((thread.mask >> thread.source_lane & 1) != 0) return;
    if (thread.may_be_unused && (sources & thread.mask) != 0) return;
    worker.stop(thread, thread.site,
                text("bad mask: lane ", lane, " reads lane ", thread.source_lane, ", which the mask 0x",
                     std::hex, thread.mask, " does not name"));
  });
}

// What a lane brings to a call of wmma.
struct MatrixCall {
  std::array<uintptr_t, 3> arguments;  // the same in every lane
  __emu::Fragments* fragments;         // null unless it is a product
};

void multiply(const std::array<__emu::Fragments*, warpSize>& lanes, size_t cols, size_t depth) {
  constexpr size_t kSums = 256, kLargestOperand = 512;
  std::array<float, kLargestOperand> a, b;
  for (size_t at = 0; at < kSums / cols * depth; ++at) a[at] = lanes[at % warpSize]->a[at / warpSize];
  for (size_t at = 0; at < depth * cols; ++at) b[at] = lanes[at % warpSize]->b[at / warpSize];
  for (size_t at = 0; at < kSums; ++at) {
    const size_t row = at / cols, col = at % cols;
    float total = 0;
    for (size_t k = 0; k < depth; ++k) total += a[row * depth + k] * b[k * cols + col];
    lanes[at % warpSize]->sums[at / warpSize] += total;
  }
}

void complete_matrix_call(Worker& worker, const Thread& one, const Thread* lanes, unsigned present) {
  if (present != ~0U) {
    worker.stop(one, one.site,
                text("bad mask: wmma needs all 32 lanes, but only 0x", std::hex, present, " come"));
  }
  const auto& first = *reinterpret_cast<const MatrixCall*>(lanes[0].sent);
  std::array<__emu::Fragments*, warpSize> fragments{};
  for (int lane = 0; lane < warpSize; ++lane) {
    const auto& call = *reinterpret_cast<const MatrixCall*>(lanes[lane].sent);
    fragments[lane] = call.fragments;
    if (call.arguments == first.arguments) continue;
    worker.stop(lanes[lane], lanes[lane].site,
                "bad fragment: its pointer, leading dimension or layout differs from that of lane 0");
  }
  if (first.fragments != nullptr) multiply(fragments, first.arguments[1], first.arguments[2]);
}

// If all the lanes that `one` waits for have come, hands each its result.
bool complete(Worker& worker, const Thread& one) {
  const int index = one.index / warpSize;
  Warp& warp = worker.warps[index];
  Thread* lanes = &worker.threads[index * size_t{warpSize}];
  const unsigned needed = one.mask & ~warp.excused;
  if ((needed & ~warp.waiting) != 0) return false;
  const unsigned present = lanes_with(one, lanes, one.mask != 0 ? needed : warp.waiting);
  if ((needed & ~present) != 0) return false;

  const auto lanes_that_sent = [&](uint64_t value) {
    unsigned found = 0;
    for_each_lane(present, [&](int lane) { found |= unsigned{lanes[lane].sent == value} << lane; });
    return found;
  };
  if (one.operation == WarpOperation::shuffle) {
    exchange(worker, lanes, present);
  } else if (one.operation == WarpOperation::matrix) {
    complete_matrix_call(worker, one, lanes, present);
  } else if (one.operation == WarpOperation::match) {
    for_each_lane(present, [&](int lane) { lanes[lane].received = lanes_that_sent(lanes[lane].sent); });
  } else {
    const unsigned yes = lanes_that_sent(1);
    for_each_lane(present, [&](int lane) { lanes[lane].received = yes; });
  }
  if (one.operation == WarpOperation::sync) {
    worker.races.sync_lanes(index, present, (present | warp.excused) == ~0U);
  }
  if (one.operation != WarpOperation::active_lanes) worker.races.meet_lanes(index);
  warp.waiting &= ~present;
  warp.ready |= present;
  return true;
}

uint64_t take_part(WarpOperation operation, unsigned mask, uint64_t value, const void* site, int line = 0) {
  Worker& worker = *running;
  Thread& thread = *worker.thread;
  if ((mask & worker.lane_bit()) == 0 && operation != WarpOperation::active_lanes) {
    worker.fail(site, text("bad mask: 0x", std::hex, mask, " does not name lane ", std::dec,
                           thread.index % warpSize, ", which takes part"));
  }
  thread.operation = operation;
  thread.mask = mask;
  thread.sent = value;
  thread.site = site;
  thread.line = line;
  worker.warp().waiting |= worker.lane_bit();
  worker.suspend();
  return thread.received;
}

}  // namespace

// Lanes that ask who is active go last, so that all that can still come have come.
bool complete_warp_operations(Worker& worker, int index) {
  Warp& warp = worker.warps[index];
  for (const bool with_mask : {true, false}) {
    for (unsigned left = warp.waiting; left != 0; left &= warp.waiting & (left - 1)) {
      const Thread& thread = worker.threads[index * warpSize + std::countr_zero(left)];
      if ((thread.mask != 0) == with_mask) complete(worker, thread);
    }
    if (warp.ready != 0) return true;
  }
  return false;
}

void fail_if_warp_is_stuck(Worker& worker, int index) {
  const unsigned waiting = worker.warps[index].waiting;
  if (waiting == 0) return;
  const Thread* lanes = &worker.threads[index * size_t{warpSize}];
  const Thread& first = lanes[std::countr_zero(waiting)];
  worker.stop(first, first.site,
              text("bad mask: a warp operation waits for the lanes 0x", std::hex, first.mask, ", but only 0x",
                   lanes_with(first, lanes, waiting), " reach it with that mask"));
}

bool release_barrier(Worker& worker) {
  const int count = static_cast<int>(grid->warp_order.size());
  const Thread* waiter = nullptr;
  for (int index = 0; index < count && waiter == nullptr; ++index) {
    const unsigned lanes = worker.warps[index].at_barrier;
    if (lanes != 0) waiter = &worker.threads[index * warpSize + std::countr_zero(lanes)];
  }
  if (waiter == nullptr) return false;
  for (int index = 0; index < count; ++index) {
    Warp& warp = worker.warps[index];
    for_each_lane(~warp.excused, [&](int lane) {
      const Thread& thread = worker.threads[index * warpSize + lane];
      const bool ended = (warp.finished >> lane & 1) != 0;
      if (!ended && thread.line == waiter->line) return;
      worker.stop(*waiter, waiter->site,
                  text("divergent barrier: it waits at a __syncthreads that ",
                       grid->name_thread(worker.first_id + thread.index), " never reaches",
                       ended ? "" : text("\n  ", source_line(thread.site), ": that one waits here")));
    });
    warp.ready = std::exchange(warp.at_barrier, 0);
  }
  worker.barrier_result = std::exchange(worker.votes, 0);
  ++worker.barriers_passed;
  worker.races.pass_barrier();
  return true;
}

}  // namespace fg::emu

namespace __emu {
using namespace fg::emu;

int barrier(int line, bool vote) {
  Worker& worker = *running;
  worker.thread->line = line;
  worker.thread->site = __builtin_return_address(0);
  worker.votes += int{vote};
  worker.warp().at_barrier |= worker.lane_bit();
  worker.suspend();
  return worker.barrier_result;
}

uint64_t shuffle(unsigned mask, uint64_t value, int source_lane, bool may_be_unused) {
  running->thread->source_lane = source_lane & (warpSize - 1);
  running->thread->may_be_unused = may_be_unused;
  return take_part(WarpOperation::shuffle, mask, value, __builtin_return_address(0));
}

unsigned ballot(unsigned mask, bool vote) {
  return take_part(WarpOperation::ballot, mask, uint64_t{vote}, __builtin_return_address(0));
}

unsigned match(unsigned mask, uint64_t value) {
  return take_part(WarpOperation::match, mask, value, __builtin_return_address(0));
}

void sync_warp(unsigned mask) { take_part(WarpOperation::sync, mask, 0, __builtin_return_address(0)); }

int begin_matrix_access(const void* first, size_t stride_bytes, int layout, int line) {
  const void* site = __builtin_return_address(0);
  const auto address = reinterpret_cast<uintptr_t>(first);
  if (running->is_own_stack(first)) running->fail(site, "bad fragment: wmma cannot reach a local array");
  const MatrixCall call{{address, stride_bytes, static_cast<uintptr_t>(layout)}, nullptr};
  take_part(WarpOperation::matrix, ~0U, reinterpret_cast<uintptr_t>(&call), site, line);
  if (address % 32 != 0 || stride_bytes % 16 != 0) {
    running->fail(
        site,
        fg::text("misaligned access: a fragment must start at a multiple of 32 bytes, and its leading "
                 "dimension be a multiple of 16 bytes. It starts ",
                 address % 32, " bytes past one, and its leading dimension is ", stride_bytes, " bytes"));
  }
  return lane();
}

void multiply_fragments(Fragments& own, int cols, int depth, int line) {
  const MatrixCall call{{0, static_cast<uintptr_t>(cols), static_cast<uintptr_t>(depth)}, &own};
  take_part(WarpOperation::matrix, ~0U, reinterpret_cast<uintptr_t>(&call), __builtin_return_address(0),
            line);
}

unsigned active_lanes(int line) {
  return take_part(WarpOperation::active_lanes, 0, 1, __builtin_return_address(0), line);
}

// GPUs since Volta do not wait for a thread that has returned, and programs rely on that. One that only skips
// a barrier on its way to the kernel's end is still reported.
void return_early() {
  if (!in_library && running != nullptr) running->warp().excused |= running->lane_bit();
}

bool in_kernel() { return running != nullptr; }
int lane() { return running->thread->index % warpSize; }
void yield() { running->yield(/*spinning=*/false); }

void fail(const char* kind, const char* problem) {
  if (running == nullptr) report(fg::text(CallSite::here().line(), ": ", kind, ": ", problem));
  running->fail(CallSite::here().address(), fg::text(kind, ": ", problem));
}

}  // namespace __emu
