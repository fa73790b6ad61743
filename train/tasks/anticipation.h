// The task of anticipation: its samples, the scores of their classes, its metrics, and the challenges' files.
#pragma once

#include <algorithm>
#include "data/faults.h"
#include "data/json.h"
#include "data/labels/annotations.h"
#include "engine/tensor.h"

namespace fg {

// How much of a video a model may see of a sample: the rows that are over tau_a before its action starts.

// In a video of any length.
inline int64_t rows_before(const Clock& clock, const Segment& segment, double tau_a) {
  constexpr double kRounding = 0.01;          // of a row: annotations give times to a few decimals
  constexpr double kEarliestEnd = 0.99 / 30;  // seconds. The benchmarks drop a window that ends sooner
  const double end = segment.start - tau_a;
  if (end < kEarliestEnd) return 0;
  return static_cast<int64_t>(std::clamp(clock.steps_at(end) + kRounding, 0.0, 1e15));
}

// By how many rows the window ends after the video, beyond a second's grace.
inline double rows_missing(const Clock& clock, int64_t rows, const Segment& segment, double tau_a) {
  return clock.steps_at(segment.start - std::max(tau_a, 0.0) - 1) - static_cast<double>(rows);
}

// In a video of `rows`. With 0 the sample is dropped.
inline int64_t rows_to_observe(const Clock& clock, int64_t rows, const Segment& segment, double tau_a) {
  if (rows_missing(clock, rows, segment, tau_a) > 2) return 0;
  return std::min(rows_before(clock, segment, tau_a), rows);
}

inline InputError nothing_to_observe(const std::string& subset, double tau_a) {
  return InputError("no segment of subset ", in_quotes(subset), " has a frame to observe ", tau_a,
                    " s before it starts. Try a smaller tau_a.");
}

// Scores of actions by sample id, their verbs and nouns, and late fusion.

// What a run saves for one subset.
struct SampleLogits {
  struct Sample {
    std::string id;
    double start;  // of its segment. It shows whether the id still means the same
  };
  static SampleLogits read(const Path& path, int64_t num_classes);
  void write(const Path& path) const;

  std::vector<Sample> samples;
  Tensor logits;  // [samples, K]
  double tau_a;
};

struct ActionScores {
  std::map<std::string, int64_t> rows;  // by id
  std::map<std::string, Tensor>
      of;  // "action" and, if the classes have them, "verb" and "noun": [rows, classes] each
};

// The weighted sum of the models' logits, and of their probabilities of each verb and noun. A model that
// lacks a sample adds nothing to it. One model with weight 1 gives its own scores.
ActionScores fuse_scores(const std::vector<std::pair<SampleLogits, double>>& weighted,
                         const std::vector<ActionClass>& classes);

// Hits, counted by class.
class ClassHits {
 public:
  void add(int64_t label, bool hit);
  double class_mean() const {
    return class_sum() / static_cast<double>(counts_.size());
  }  // over those present; NaN if none is
  double class_sum() const;

 private:
  std::map<int64_t, std::pair<double, double>> counts_;  // hits and samples
};

// The metrics of EPIC-Kitchens and EGTEA. docs/anticipation.md defines each.

// The object that `eval` prints. A labelled segment of the subset that `scores` lacks counts as dropped.
Json score_anticipation(const ActionScores& scores, const Annotations& annotations, const std::string& subset,
                        double tau_a);

// Such an object for reading, with its "sweep", "dense" and "skipped_stages" if it has them.
std::string anticipation_table(const Json& metrics);

// The files that the EPIC-Kitchens anticipation challenges take.

// One JSON file of a submission, with an entry for every segment of `videos`; one that `scores` lacks gets
// zeros. EPIC-100 needs its three `supervision_levels`. Without them the file is in EPIC-55's form.
std::string submission_file(const ActionScores& scores, const std::vector<ActionClass>& classes,
                            const std::vector<Video>& videos, const std::vector<int64_t>& supervision_levels);

// Do the classes that look alike also read alike?

// The object that `neighbours` prints, with at most `count` for each class.
Json compare_neighbours(const TensorMap& prototypes, const std::vector<std::string>& names, int64_t count);

}  // namespace fg
