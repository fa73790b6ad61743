#pragma once

#include <functional>
#include <vector>

#include "data/json.h"

namespace fg {

double median(std::vector<double> values);  // 0 if there are none

double mean_of(const std::vector<double>& values);
inline Json or_null(std::optional<double> value) { return value ? Json(*value) : Json(); }

// The 95% interval of each of `count` scores, as [low, high], or null for fewer than two groups. It draws as
// many groups as there are, with replacement, and tells `scores` how often each was drawn.
// The draws are always the same.
std::vector<Json> bootstrap_intervals(
    int64_t groups, size_t count,
    const std::function<std::vector<double>(const std::vector<double>& times_drawn)>& scores);

// What must be said beside the scores of a run that chose its epoch in this way.
inline std::string selection_note(const std::string& keep_epoch) {
  return keep_epoch == "best_test"
             ? "The epoch was chosen on the test subset (keep_epoch=best_test), which flatters its scores.\n"
             : "";
}

// "41.2% to 55.0%"
std::string interval_text(const Json& interval);

}  // namespace fg
