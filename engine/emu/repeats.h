// Many programs repeat a launch to time it, which would only repeat the same checks and the same result.
#pragma once

#include <functional>

#include "engine/emu/scheduler.h"

namespace fg::emu {

// False for a repeat, once the budget of checked work is spent.
bool is_checked(const Grid& now);
void count_checked_work(const Grid& now, double work);

// Calls `run`, unless an earlier repeat found all memory just as it is now. Then it copies that one's result.
void run_repeat(const Grid& now, const std::function<void()>& run);

}  // namespace fg::emu
