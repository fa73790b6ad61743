#include "data/json.h"
#include "train/cli/commands.h"
#include "train/detection/metrics.h"
#include "train/hat/settings.h"

namespace fg::cli {

Status score(const Arguments& arguments) {
  hat::RunSettings settings;
  settings.assign(arguments.assignments);
  std::vector<std::string> keys = label_keys();
  keys.emplace_back("tious");
  allow_only(arguments, keys);
  const Annotations annotations = read_labels(arguments.annotations, settings.labels);
  const bool has_subsets = std::any_of(annotations.videos.begin(), annotations.videos.end(),
                                       [](const Video& video) { return !video.subset.empty(); });
  const std::string subset = !arguments.subset.empty() ? arguments.subset
                             : has_subsets             ? settings.test_subset
                                                       : "all";
  const std::vector<Video> truth =
      has_subsets || subset != "all" ? annotations.subset(subset) : annotations.videos;
  if (!has_labels(truth)) {
    throw InputError(arguments.annotations, ": subset ", in_quotes(subset),
                     " has no labels, so it cannot be scored. `predict` needs none.");
  }
  const Results results = read_detections(arguments.predictions);

  DetectionScores scores = score_detections(truth, results, settings.tious);
  scores.subset = subset;
  print(arguments, scores.to_json(), scores.table());
  return kSuccess;
}

}  // namespace fg::cli
