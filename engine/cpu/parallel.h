// Threads. Work is cut into tasks that write separate outputs, and no sum is split between tasks,
// so results are the same for any number of threads.
#pragma once

#include <algorithm>
#include <bit>
#include <functional>

#include "engine/cpu/isa.h"
#include "engine/host_device.h"

namespace fg::cpu {

// Runs task(0) ... task(count - 1). A task must not throw.
void parallel_tasks(int64_t count, const std::function<void(int64_t)>& task);

// Runs a vectorised body(begin, end) over 0 ... count, where one item is about `cost` elements of work.
template <class Body>
void parallel_ranges(int64_t count, int64_t cost, const Body& body) {
  constexpr int64_t kTaskElements = 16384;  // much less than this does not pay for waking a thread
  const auto tasks = std::bit_ceil<uint64_t>(ceil_div(count * cost, kTaskElements));  // to share out evenly
  const int64_t grain = std::max<int64_t>(ceil_div(count, static_cast<int64_t>(tasks)), 1);
  parallel_tasks(ceil_div(count, grain), [&](int64_t task) {
    vectorised([&] { body(task * grain, std::min(count, (task + 1) * grain)); });
  });
}

// Runs a vectorised body(row) for each of `rows` rows of `width` elements.
template <class Body>
void parallel_rows(int64_t rows, int64_t width, const Body& body) {
  parallel_ranges(rows, width, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) body(row);
  });
}

}  // namespace fg::cpu
