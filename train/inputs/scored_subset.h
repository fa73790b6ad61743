// The videos that eval, score, fuse and report score. They are those that training would have tested on.
#pragma once

#include "train/inputs/subsets.h"

namespace fg {

struct ScoredSubset {
  // Of a run whose model has `classes`. `asked` is a subset, or empty for the run's test subset.
  // Throws InputError if the run was trained on any of it, unless it is the training subset.
  ScoredSubset(const RunFolder& run, const DataPlaces& places, const TrainingSettings& settings,
               const std::vector<std::string>& classes, const std::string& asked);

  // For results of unknown origin. Annotations with no subsets are one, "all".
  ScoredSubset(const Path& annotations_file, TrainingSettings settings, const std::string& asked);

  // The same refusal for another run, whose scores are to be fused with those of the first.
  void require_unseen_by(const RunFolder& run, const TrainingSettings& settings) const;

  // Notes the videos that `places` has and the annotations lack.
  void find_unlabelled(const DataPlaces& places);

  Json to_json() const;      // the counts, to go beside the scores
  std::string note() const;  // the same in words

  Annotations annotations;
  std::string name;
  std::vector<Video> videos;
  bool is_training = false;
  std::vector<std::string> unlabelled;

 private:
  bool is(const std::string& subset) const;
  void place_videos(const TrainedOn& record, const TrainingSettings& settings);
  std::vector<std::string> without_segments() const;
};

// The results for the videos of `subset`, in its spelling of videos and classes. Those for its other subsets,
// and those that `options` leaves out, are dropped. `model_classes` are those of the detector, if it is
// known. Throws InputError if the results seem to be of other videos or classes.
Results matched_results(const Results& results, const Path& file, const ScoredSubset& subset,
                        const LabelOptions& options, const std::vector<std::string>& model_classes);

// The videos of `subset` that `results` do not name.
std::vector<std::string> absent_videos(const Results& results, const ScoredSubset& subset);

}  // namespace fg
