// Results from a file, matched with the subset that they are scored on.
#include "data/parse.h"
#include "train/inputs/subsets.h"

namespace fg {
namespace {

Results of_scored_videos(const Results& results, const Path& file, const ScoredSubset& subset,
                         const LabelOptions& options) {
  const Spellings scored(names_of(subset.videos), video_key);
  const Spellings listed(names_of(subset.annotations.videos), video_key);
  const Spellings excluded(items_of(options.exclude_videos), video_key);
  Results kept;
  std::vector<std::string> others, unknown;
  for (const auto& [video, detections] : results) {
    if (scored.knows(video)) {
      kept.emplace_back(scored(video), detections);
    } else if (listed.knows(video) || excluded.knows(video)) {
      others.push_back(video);
    } else if (!detections.empty()) {
      unknown.push_back(video);
    }
  }
  if (!unknown.empty()) {
    throw InputError(file, " has detections for ", counted(std::ssize(unknown), "video"), " that ",
                     subset.annotations.path, " lacks: ", some_quoted(unknown),
                     ". Its videos are named like ", in_quotes(subset.videos[0].name),
                     ". Correct the names, or leave these out with --set exclude_videos=A,B.");
  }
  if (kept.empty() && !results.empty()) {
    throw InputError(file, " names no video of the subset ", in_quotes(subset.name), ", such as ",
                     in_quotes(subset.videos[0].name), ". Choose the subset of ", in_quotes(results[0].first),
                     " with --subset.");
  }
  if (!others.empty()) {
    warn("not scoring the results for ", counted(std::ssize(others), "video"), " outside the subset ",
         in_quotes(subset.name), ": ", some_quoted(others));
  }
  return kept;
}

// A label that the annotations lack is a class that never happened, and its detections are false. But if a
// true class is also never detected, the two are likely one class under two names.
void require_matching_labels(const Results& results, const Path& file, const ScoredSubset& subset,
                             const Spellings& classes) {
  std::set<std::string> unknown;
  const std::vector<std::string> true_classes = Annotations{{}, subset.videos}.classes();
  std::set<std::string> undetected(true_classes.begin(), true_classes.end());
  for (const auto& [video, detections] : results) {
    for (const Detection& detection : detections) {
      undetected.erase(detection.label);
      if (!classes.knows(detection.label)) unknown.insert(detection.label);
    }
  }
  if (unknown.empty() || undetected.empty()) return;
  throw InputError(file, " has labels that are no class of ", subset.annotations.path, ": ",
                   some_quoted(unknown), ". It has no detection of ", some_quoted(undetected),
                   ". Give each class one name in both files, or leave a label out with --set "
                   "ignore_labels=A,B.");
}

// How late some segments lie, and how long they are. A wrong unit multiplies both.
struct TimeScale {
  void add(const Segment& segment) {
    latest = std::max(latest, segment.end);
    lengths.push_back(segment.end - segment.start);
  }
  bool dwarfs(const TimeScale& other) const {
    constexpr double kFactor = 8;  // less than any usual frame rate
    return latest > kFactor * other.latest && median(lengths) > kFactor * median(other.lengths);
  }

  double latest = 0;
  std::vector<double> lengths;
};

// Results in milliseconds, frames or shares of a video, or with lengths for ends, would all count as false.
void require_matching_times(const Results& results, const Path& file, const ScoredSubset& subset) {
  std::map<std::string, double> durations;
  TimeScale labelled, detected;
  bool has_durations = true;
  for (const Video& video : subset.videos) {
    durations[video.name] = video.duration.value_or(INFINITY);
    has_durations = has_durations && video.duration;
    for (const Segment& segment : video.segments) labelled.add(segment);
  }
  std::vector<std::string> reversed, outside;
  for (const auto& [video, detections] : results) {
    for (const Detection& one : detections) {
      detected.add(one);
      if (one.start <= one.end && one.start <= durations.at(video)) continue;
      std::vector<std::string>& odd = one.end < one.start ? reversed : outside;
      odd.push_back(text(in_quotes(video), " from ", one.start, " to ", one.end, " s"));
    }
  }

  const char* advice =
      ". Give each a start and an end in seconds, or name the unit in a heading such as \"start (ms)\". The "
      "setting time_unit is for the labels alone.";
  const size_t count = detected.lengths.size();
  const auto require_few = [&](const std::vector<std::string>& odd, const char* what) {
    if (2 * odd.size() <= count) return;
    throw InputError(file, ": ", odd.size(), " of ", count, " detections ", what, ": ", some_of(odd), advice);
  };
  require_few(reversed, "end before they start");
  require_few(outside, "start after their video ends");

  constexpr size_t kFewestToTell = 5;
  const bool differ = labelled.dwarfs(detected) || (!has_durations && detected.dwarfs(labelled));
  if (count < kFewestToTell || !differ) return;
  throw InputError(file, " and ", subset.annotations.path,
                   " seem to differ in their unit of time. Detections last about ", median(detected.lengths),
                   " s and reach ", detected.latest, " s, and labels last about ", median(labelled.lengths),
                   " s and reach ", labelled.latest, " s", advice);
}

}  // namespace

Results matched_results(const Results& results, const Path& file, const ScoredSubset& subset,
                        const LabelOptions& options, const std::vector<std::string>& model_classes) {
  std::vector<std::string> names = names_of(subset.annotations.table);
  names.insert(names.end(), model_classes.begin(), model_classes.end());
  const Spellings classes(names, class_key);
  const Spellings ignored(items_of(options.ignore_labels), class_key);
  Results kept = of_scored_videos(results, file, subset, options);
  for (auto& [video, detections] : kept) {
    std::erase_if(detections, [&](const Detection& detection) { return ignored.knows(detection.label); });
    for (Detection& detection : detections) detection.label = classes(detection.label);
  }
  require_matching_labels(kept, file, subset, classes);
  require_matching_times(kept, file, subset);
  return kept;
}

std::vector<std::string> absent_videos(const Results& results, const ScoredSubset& subset) {
  return Spellings(keys_of(results), video_key).unknown_among(names_of(subset.videos));
}

}  // namespace fg
