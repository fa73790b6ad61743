// Videos differ far more than models do. So both sides lose the same videos in a jackknife, and what is left
// is the noise of their difference.
#include "train/tasks/differences.h"

#include <cmath>

#include "data/parse.h"

namespace fg {
namespace {

constexpr int64_t kMostBlocks = 20;  // each costs a scoring of every run

// The 97.5% point of Student's t. Past the table it is a little too large.
double student_t(int64_t degrees) {
  constexpr double kPoints[] = {12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228,
                                2.201,  2.179, 2.160, 2.145, 2.131, 2.120, 2.110, 2.101, 2.093};
  return kPoints[std::min<int64_t>(degrees, std::ssize(kPoints)) - 1];
}

// Videos that belong together have the same.
std::string group_key_of(const Video& video) {
  return video.group.empty() ? "video " + video_key(video.name) : "group " + name_key(video.group);
}

// The runs' scores, by a description of their test.
std::map<std::string, std::vector<double>> scores_by_test(const std::vector<TestedRun>& runs) {
  std::map<std::string, std::vector<double>> scores;
  for (const TestedRun& run : runs) {
    std::set<std::string> videos;
    for (const Video& video : run.videos) {
      Json labels = {video_key(video.name), group_key_of(video), video.labelled_parts};
      for (const Segment& one : video.segments) labels.push_back({one.start, one.end, class_key(one.label)});
      videos.insert(dump(labels));
    }
    scores[dump(videos)].push_back(run.score(run.videos));
  }
  return scores;
}

// Over the runs that still have something to score. NaN if none has.
double mean_score_without(const std::vector<TestedRun>& runs, const std::set<std::string>& groups) {
  std::vector<double> scores;
  for (const TestedRun& run : runs) {
    std::vector<Video> rest = run.videos;
    std::erase_if(rest, [&](const Video& video) { return groups.contains(group_key_of(video)); });
    if (const double score = run.score(rest); !std::isnan(score)) scores.push_back(score);
  }
  return mean_of(scores);
}

// With d_k the difference without block k of n, the variance is (n - 1) / n * sum_k (d_k - mean d)^2.
double margin_for_videos(const std::vector<TestedRun>& a, const std::vector<TestedRun>& b) {
  std::set<std::string> groups, labelled;
  for (const TestedRun& run : a) {
    for (const Video& video : run.videos) {
      groups.insert(group_key_of(video));
      if (has_labels({video})) labelled.insert(group_key_of(video));
    }
  }
  if (std::ssize(labelled) < kLeastPairedGroups) return NAN;
  const int64_t n = std::min<int64_t>(std::ssize(groups), kMostBlocks);
  std::vector<std::set<std::string>> blocks(n);
  for (int64_t i = 0; const std::string& group : groups) blocks[i++ % n].insert(group);
  const std::vector<double> differences = transformed(blocks, [&](const std::set<std::string>& block) {
    return mean_score_without(a, block) - mean_score_without(b, block);
  });
  const double variance = squared_deviations(differences) * (1 - 1 / static_cast<double>(n));
  return student_t(n - 1) * std::sqrt(variance);
}

// Runs of one side on one test differ only by their seeds. Their variance is pooled, as in Student's test.
double margin_for_seeds(const std::vector<TestedRun>& a, const std::vector<TestedRun>& b) {
  double squares = 0;
  int64_t degrees = 0;
  for (const auto* side : {&a, &b}) {
    for (const auto& [test, scores] : scores_by_test(*side)) {
      squares += squared_deviations(scores);
      degrees += std::ssize(scores) - 1;
    }
  }
  if (degrees == 0) return 0;
  const double variance = squares / static_cast<double>(degrees);
  return student_t(degrees) *
         std::sqrt(variance / static_cast<double>(a.size()) + variance / static_cast<double>(b.size()));
}

}  // namespace

Evaluation stored_answers(const RunFolder& run, Model& model, const ScoredSubset& subset) {
  const Printout scores{read_json(run.scores())};
  if (model.settings().detects()) return {scores, read_results(run.predictions())};
  return {scores, {}, SampleLogits::read(run.logits(subset.videos[0].subset), std::ssize(model.classes))};
}

TestedRun tested_run(Model& model, const ScoredSubset& subset, const Evaluation& answers,
                     const std::string& metric) {
  if (model.settings().detects()) {
    const auto score = [all = answers.detections,
                        tious = model.settings().tious](const std::vector<Video>& some) -> double {
      if (!has_labels(some)) return NAN;
      const Spellings known(names_of(some), video_key);
      Results own = all;
      std::erase_if(own, [&](const auto& entry) { return !known.knows(entry.first); });
      return score_detections(some, own, tious, /*with_intervals=*/false).average_map();
    };
    return {subset.videos, score};
  }
  const auto score = [forecasts = fuse_scores({{answers.logits, 1}}, model.classes), classes = model.classes,
                      name = subset.name, metric](const std::vector<Video>& some) {
    Annotations part{{}, some, false, classes};
    for (Video& video : part.videos) video.group = "all";  // so no time goes into intervals
    double value = NAN;
    Faults nothing_observed;
    nothing_observed.attempt([&] { value = score_anticipation(forecasts, part, name, 0).at(metric); });
    return value;
  };
  return {subset.videos, score};
}

bool have_same_tests(const std::vector<TestedRun>& a, const std::vector<TestedRun>& b) {
  return std::ranges::equal(scores_by_test(a), scores_by_test(b), [&](const auto& of_a, const auto& of_b) {
    return of_a.first == of_b.first && of_a.second.size() * b.size() == of_b.second.size() * a.size();
  });
}

std::optional<Interval> paired_interval(const std::vector<TestedRun>& a, const std::vector<TestedRun>& b) {
  const double margin = std::hypot(margin_for_videos(a, b), margin_for_seeds(a, b));
  if (std::isnan(margin)) return {};
  const double difference = mean_score_without(a, {}) - mean_score_without(b, {});
  return Interval{difference - margin, difference + margin};
}

}  // namespace fg
