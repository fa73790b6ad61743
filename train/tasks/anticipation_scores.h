// Scores of actions by sample id, their verbs and nouns, and late fusion.
#pragma once

#include "data/labels/annotations.h"
#include "engine/tensor.h"

namespace fg {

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

}  // namespace fg
