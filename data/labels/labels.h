// Annotations in any of the formats of docs/data.md.
#pragma once

#include "data/faults.h"
#include "data/files.h"
#include "data/json.h"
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
  std::string where =
      "none";                // column:value, the rows to read. "all" reads several raters or subjects as one
  double point_seconds = 0;  // the length that a point event gets; 0 skips them

  // The settings above that were not given for this file: the defaults, a run's and a recipe's. They apply
  // where they fit. Any other is refused if it does not fit.
  std::set<std::string> inherited = {};
  bool is_of_stored_run = false;  // its columns are taken as in its training, even where others may fit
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

// What must hold of a file's own subsets, and how subsets are drawn for a file that has none.
bool has_subsets(const Annotations& annotations);

// The file's own spelling of the subset that `name` chooses, or `name` if it chooses none.
std::string subset_spelling(const Annotations& annotations, const std::string& name);

// Adds a fault for videos with no subset, for each subset that looks like a slip for one `in_use`, and for a
// group that is in two subsets.
void check_subsets(const Annotations& annotations, const std::vector<std::string>& in_use, Faults& faults);

// Adds a fault for each segment that ends before it starts. No model can learn or find such a one.
void check_order_of_times(const std::vector<Video>& videos, const Path& file, Faults& faults);

using Split = std::map<std::string, std::string>;  // the subset of each video that was given one

// Names about `share` of the groups among `videos` as `subset`: at least one, and never all. So no person or
// video is on both sides. A group with a video named in `seen` is drawn only when no other is left.
Split draw_subset(const std::vector<Video>& videos, double share, const std::string& subset, uint64_t seed,
                  const std::set<std::string>& seen = {});

// The fold of each video, from 1 to `folds`. A group stays whole, and every fold has labels.
std::vector<int64_t> draw_folds(const std::vector<Video>& videos, int64_t folds, uint64_t seed);

// The JSON layouts of ActivityNet, which most work on action detection uses. docs/data.md shows both.
Annotations read_activitynet(const Json& file, const Path& path, const LabelOptions& options, Faults& faults);
Results read_results(const Path& path);  // throws one InputError that lists every fault

void write_annotations(const Path& path, const std::vector<Video>& videos);
void write_results(const Path& path, const Results& results);

Json record_of(const Detection& detection);
Json results_file(Json records_by_video);

// Writes a spreadsheet, or the files of the tool that the extension names. Where a file holds one video and
// there are several, `path` becomes a folder of such files.
inline constexpr const char* kToolExtensions = "eaf boris vtt srt";
inline constexpr const char* kOneVideoExtensions = "eaf vtt srt";
void write_labels(const Path& path, std::vector<Video> videos);

// The records of `predict` for each of its `inputs`, as labels. A forecast holds until the next one.
std::vector<Video> as_labels(const Json& records_by_video, const std::vector<Path>& inputs);

// A made-up data set, for the demo and the tests.
struct SyntheticOptions {
  uint64_t seed = 0;
  int64_t train_videos = 12, test_videos = 3;
  int64_t steps = 200, width = 32;  // of the shortest video, at two steps a second
};

// Writes annotations.json and features/ under `folder`. Each of four actions moves the features from one
// random pattern to another as it unfolds, under noise of the same size.
// Nine times in ten they come in one order.
void write_synthetic_videos(const Path& folder, const SyntheticOptions& options = {});

}  // namespace fg
