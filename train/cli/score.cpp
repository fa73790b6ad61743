#include "data/json.h"
#include "train/cli/commands.h"
#include "train/detection_metrics.h"
#include "train/hat/settings.h"

namespace fg::cli {

Status score(const Arguments& arguments) {
  hat::RunSettings settings;
  settings.assign(arguments.assignments);
  allow_only(arguments, {"tious", "test_subset"});
  const std::string subset = arguments.subset.empty() ? settings.test_subset : arguments.subset;
  const std::vector<Video> truth = read_annotations(arguments.annotations).subset(subset);
  require_segments(truth, arguments.annotations);
  const Results results = read_results(arguments.predictions);

  warn_of_mismatches(truth, results);
  DetectionScores scores = score_detections(truth, results, settings.tious);
  scores.subset = subset;
  print(arguments, scores.to_json(), scores.table());
  return kSuccess;
}

}  // namespace fg::cli
