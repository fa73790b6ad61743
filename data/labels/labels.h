// Annotations in any of the formats of docs/data.md.
#pragma once

#include "data/faults.h"
#include "data/labels/annotations.h"

namespace fg {

// What a file cannot say of itself. Lists have commas, and "none" is the empty one.
struct LabelOptions {
  std::string columns = "none";  // role:heading, as in label:Behavior,group:Person
  std::string time_unit = "auto";
  double label_rate = 0;  // frames a second, where labels count frames
  std::string ignore_labels = "auto", exclude_videos = "none";
  int64_t fold = 0;               // which of a data set's splits; 0 for its first, or the file's own
  std::string target = "action";  // or the verb or the noun of each action

  // The settings above whose values were meant for another file, as a run's or a recipe's are. They apply
  // where they fit. Any other is refused if it does not fit.
  std::set<std::string> inherited = {};
  std::vector<std::string> known_classes = {};  // of a trained model, whose spellings are kept
  bool keeps_repeats = false;
};

std::vector<std::string> items_of(const std::string& list);

// The heading that `columns` gives a role, or nothing.
std::string heading_for(const std::string& role, const LabelOptions& options);

// Faulty rows go into `faults`, and the rest is returned, so that a caller can look for more.
// Every segment has an id.
Annotations read_labels(const Path& path, const LabelOptions& options, Faults& faults);
Annotations read_labels(const Path& path, const LabelOptions& options = {});

// ActivityNet's results layout, or a spreadsheet with a score column.
Results read_detections(const Path& path);

}  // namespace fg
