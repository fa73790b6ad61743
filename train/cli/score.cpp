#include "data/json.h"
#include "data/text/names.h"
#include "train/cli/commands.h"
#include "train/hat/run.h"
#include "train/inputs/clocks.h"
#include "train/inputs/matched_results.h"
#include "train/tasks/detection_metrics.h"

namespace fg::cli {
namespace {

// The run whose own predictions.json `file` is. Other tools write files of these names too.
std::optional<RunFolder> run_of(const Path& file) {
  const RunFolder run(file.has_parent_path() ? file.parent_path() : ".");
  bool is_its_own = false;
  Faults no_run;
  no_run.attempt(
      [&] { is_its_own = file.filename() == run.predictions().filename() && run.model_name() == "hat"; });
  return is_its_own ? std::optional(run) : std::nullopt;
}

// What only the results have may be left out too, so a name that they have need not be in the annotations.
void allow_for_results(const Results& results, LabelOptions& options) {
  const Spellings videos(items_of(options.exclude_videos), video_key);
  const Spellings labels(items_of(options.ignore_labels), class_key);
  for (const auto& [video, detections] : results) {
    if (videos.knows(video)) options.inherited.insert("exclude_videos");
    for (const Detection& detection : detections) {
      if (labels.knows(detection.label)) options.inherited.insert("ignore_labels");
    }
  }
}

// An online detector's results say when each was reported, and name every video that it watched.
bool is_online(const Results& results) {
  return std::any_of(results.begin(), results.end(), [](const auto& video) {
    return !video.second.empty() && video.second[0].gentime.has_value();
  });
}

// A few videos with no results had no detections. Most of them means that the results are of fewer videos.
void settle_absent_videos(const Results& results, const Arguments& arguments, bool of_run,
                          ScoredSubset& subset) {
  const std::vector<std::string> absent = absent_videos(results, subset);
  if (absent.empty()) return;
  const std::string fact = text(arguments.predictions, " has no results for ", absent.size(), " of ",
                                counted(std::ssize(subset.videos), "video"), " of the subset ",
                                in_quotes(subset.name), ", such as ", in_quotes(absent[0]));
  if (of_run) throw InputError(fact, ". The run has not seen them: score it with `foregrad eval`.");
  if (2 * absent.size() <= subset.videos.size() || results.empty() || !arguments.subset.empty()) {
    warn(fact + ". Their actions count as missed.");
    return;
  }
  if (subset.name != "all" || !is_online(results)) {
    throw InputError(fact,
                     ". Put the videos that were predicted in a subset of their own. If nothing was found ",
                     "in the others, say --subset ", subset.name, ", and their actions count as missed.");
  }
  const Spellings unwatched(absent, video_key);
  std::erase_if(subset.videos, [&](const Video& video) { return unwatched.knows(video.name); });
  subset.annotations.excluded.insert(subset.annotations.excluded.end(), absent.begin(), absent.end());
  subset.name = "predicted";
}

}  // namespace

Status score(const Arguments& arguments) {
  const std::optional<RunFolder> run = run_of(arguments.predictions);
  hat::RunConfig config = run ? hat::RunConfig::read(*run) : hat::RunConfig();
  hat::RunSettings& settings = config.settings;
  settings.assign(arguments.assignments);
  std::vector<std::string> keys = label_keys();
  keys.emplace_back("tious");
  allow_only(arguments, keys);
  config.data.annotations = arguments.annotations;

  const Results results = read_detections(arguments.predictions);
  allow_for_results(results, settings.labels);
  ScoredSubset subset = run ? ScoredSubset(*run, config.data, settings, config.classes, arguments.subset)
                            : ScoredSubset(arguments.annotations, settings, arguments.subset);
  if (!has_labels(subset.videos)) {
    throw InputError(arguments.annotations, ": subset ", in_quotes(subset.name),
                     " has no labels, so it cannot be scored. `predict` needs none.");
  }
  const Results matched =
      matched_results(results, arguments.predictions, subset, settings.labels, config.classes);
  settle_absent_videos(matched, arguments, run.has_value(), subset);
  require_labels_in_time(subset.videos, settings);
  warn_of_odd_segments(subset.videos);

  DetectionScores scores = score_detections(subset.videos, matched, settings.tious);
  scores.subset = subset.name;
  Json object = scores.to_json();
  object.update(subset.to_json());
  print(arguments, object, scores.table() + subset.note());
  return kSuccess;
}

}  // namespace fg::cli
