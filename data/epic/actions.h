// RULSTM's actions.csv, in any of its three layouts.
#pragma once

#include "data/annotations.h"

namespace fg {

inline constexpr int64_t kMaxClasses = 65536;

std::vector<ActionClass> read_action_table(const Path& path);

}  // namespace fg
