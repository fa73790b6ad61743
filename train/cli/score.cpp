#include "data/parse.h"
#include "train/cli/command_line.h"
#include "train/tasks/detection_metrics.h"

namespace fg::cli {
namespace {

// The model of the run whose own predictions.json `file` is, if any. Other tools write files of these names
// too.
std::unique_ptr<Model> detector_of(const Path& file, const RunFolder& run) {
  if (file.filename() != run.predictions().filename()) return nullptr;
  Faults no_run;
  bool is_run = false;
  no_run.attempt([&] { is_run = run.read_config().contains("model"); });
  std::unique_ptr<Model> model = is_run ? read_model(run) : nullptr;
  return model && model->settings().detects() ? std::move(model) : nullptr;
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
void settle_absent_videos(const Results& results, const Path& file, bool of_run, bool subset_was_asked,
                          ScoredSubset& subset) {
  const std::vector<std::string> absent = absent_videos(results, subset);
  if (absent.empty()) return;
  const std::string fact =
      text(file, " has no results for ", absent.size(), " of ", counted(std::ssize(subset.videos), "video"),
           " of the subset ", in_quotes(subset.name), ", such as ", in_quotes(absent[0]));
  if (of_run) throw InputError(fact, ". The run has not seen them: score it with `foregrad eval`.");
  if (2 * absent.size() <= subset.videos.size() || results.empty() || subset_was_asked) {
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

Status score(CommandLine& line) {
  Path annotations, file;
  std::string asked;
  line.annotations_option(annotations);
  line.option("--predictions", file, "FILE", "Detections, in ActivityNet's results layout or as CSV");
  line.option("--subset", asked, "NAME", "The subset to score [test]");
  line.set_option("Other overlaps, such as tious=0.3,0.5,0.7");
  line.require({"--annotations", "--predictions"});
  line.parse();

  const RunFolder run(file.has_parent_path() ? file.parent_path() : ".");
  const std::unique_ptr<Model> model = detector_of(file, run);
  TrainingSettings standard;
  TrainingSettings& settings = model ? model->settings() : standard;
  std::vector<std::string> keys = label_keys(), classes;
  keys.emplace_back("tious");
  settings.assign_only(line.assignments, keys);
  if (model) {
    model->data.annotations = annotations;
    classes = names_of(model->classes);
  }

  const Results results = read_detections(file);
  allow_for_results(results, settings.labels);
  ScoredSubset subset = model ? ScoredSubset(run, model->data, settings, classes, asked)
                              : ScoredSubset(annotations, settings, asked);
  if (!has_labels(subset.videos)) {
    throw InputError(annotations, ": subset ", in_quotes(subset.name),
                     " has no labels, so it cannot be scored. `predict` needs none.");
  }
  const Results matched = matched_results(results, file, subset, settings.labels, classes);
  settle_absent_videos(matched, file, model != nullptr, !asked.empty(), subset);
  require_labels_in_time(subset.videos, settings);
  warn_of_odd_segments(subset.videos);

  DetectionScores scores = score_detections(subset.videos, matched, settings.tious);
  scores.subset = subset.name;
  Json object = scores.to_json();
  object.update(subset.to_json());
  line.print(object, scores.table() + subset.note());
  return kSuccess;
}

}  // namespace fg::cli
