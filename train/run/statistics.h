#pragma once

#include <vector>

#include "data/json.h"
#include "data/labels/annotations.h"
#include "data/lists.h"
#include "train/tasks/intervals.h"

namespace fg {

// In seconds. A gap is from the start of one action to that of the next. With none, it gives the length.
double median_length(const std::vector<Video>& videos);
double median_gap(const std::vector<Video>& videos);

double mean_of(const std::vector<double>& values);
inline Json or_null(std::optional<double> value) { return value ? Json(*value) : Json(); }
Json or_null(const std::optional<Interval>& interval);  // [low, high]

// What must be said beside the scores of a run that chose its epoch in this way.
inline std::string selection_note(const std::string& keep_epoch) {
  return keep_epoch == "best_test"
             ? "The epoch was chosen on the test subset (keep_epoch=best_test), which flatters its scores.\n"
             : "";
}

// "41.2% to 55.0%"
std::string interval_text(const Json& interval);

// Why scores have no interval. `by` is "video" or "group".
std::string no_interval_note(const std::string& by);

}  // namespace fg
