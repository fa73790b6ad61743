// Whether one set of runs scores higher than another. docs/intervals.md gives the method.
#pragma once

#include "train/tasks/trained_model.h"

namespace fg {

inline constexpr int64_t kLeastPairedGroups = 4;  // of fewer, the differences are often equal by chance

// A run, by what it answered on its test videos.
struct TestedRun {
  std::vector<Video> videos;
  std::function<double(const std::vector<Video>& some)> score;  // NaN if they have nothing to score
};

// The detections or logits that training left in `run` for its own test, with their scores.
Evaluation stored_answers(const RunFolder& run, Model& model, const ScoredSubset& subset);

// `metric` is a key of the scores of the model's task.
TestedRun tested_run(Model& model, const ScoredSubset& subset, const Evaluation& answers,
                     const std::string& metric);

// Whether the two were tested on the same sets of labelled videos, with the same share of their runs on each.
bool have_same_tests(const std::vector<TestedRun>& a, const std::vector<TestedRun>& b);

// The 95% interval of the mean score of `a` minus that of `b`, which must have the same tests. It covers the
// choice of videos and, if a test has several runs, that of the seed. There is none on too few groups.
std::optional<Interval> paired_interval(const std::vector<TestedRun>& a, const std::vector<TestedRun>& b);

}  // namespace fg
