// A run's data: where they are, their subsets, and what it has learnt from.
#pragma once

#include "data/array.h"
#include "data/labels/annotations.h"
#include "data/labels/labels.h"
#include "train/model_settings.h"
#include "train/run/run_folder.h"

namespace fg {

enum class Exposure {
  none,
  trained,     // on this video
  same_group,  // on another video of its group
  unknown,     // an older run kept no record, and did not test on it
};

// What a run has learnt from, so that no command scores it as a test: "trained_on" in config.json.
// It includes what the runs that this one started from were trained on.
class TrainedOn {
 public:
  // Its record. For an older run, what its drawn split, its annotations and its predictions still tell.
  static TrainedOn of(const RunFolder& run, int generation = 0);

  static TrainedOn from_json(const Json& record);
  Json to_json() const;

  void add(const std::vector<Video>& videos, const Annotations& annotations);
  void add(const TrainedOn& earlier);
  void set_validation(const std::vector<Video>& videos);

  // Of each of `videos`, which are some of `annotations`.
  std::vector<Exposure> exposures(const std::vector<Video>& videos, const Annotations& annotations) const;
  bool validated_on(const Video& video) const;

 private:
  void recall(const RunFolder& run, const Json& config);
  bool is_in_doubt(const Video& video) const;

  std::set<std::string> videos_, validation_;  // by their keys
  std::set<std::string> groups_;               // by digests, since groups are often people's names

  // The start and end of each sample, for videos that a published list shares between subsets.
  std::map<std::string, std::set<std::pair<double, double>>> samples_;

  // Only if an older run's training videos cannot be told: those that it was tested on, and the time before
  // which an action left no trace in its predictions.
  std::set<std::string> tested_;
  double untraced_until_ = -kMaxSeconds;
};

// Throws InputError, naming the videos, if `run` has been exposed to any of `videos`.
// `Exposure::unknown` counts only if they are to stand for the run's own test subset, `as_test`.
void require_unseen(const std::vector<Video>& videos, const Annotations& annotations, const TrainedOn& record,
                    const Path& run, bool as_test);

// With --folds, a run is trained on all videos. Each of its folds is a run within it, that tests on some.
struct CrossValidation {
  bool is_whole() const { return folds > 1 && test_fold == 0; }

  int64_t folds = 0, test_fold = 0;  // a fold's run has its number, from 1

  // What the user chose, so that each fold derives the other settings from its own videos.
  std::string recipe = {};
  std::vector<std::string> given_keys = {};
};

// The subset of all the videos that the folds test on.
inline constexpr const char* kHeldOut = "held_out";

// "data" in config.json.
struct DataPlaces {
  static DataPlaces from_json(const Json& data);
  Json to_json() const;

  void move(const DataPlaces& to);  // takes the places that are not empty
  const Path& media() const { return videos.empty() ? features : videos; }

  Path annotations, features = {}, videos = {};
  Split split = {};  // the subsets that training drew

  // Both are null in an imported run, and in one that is older than they are.
  Json trained_on = {};   // as TrainedOn writes it
  Json fingerprint = {};  // see fingerprint_of

  CrossValidation cross_validation = {};
};

struct Subsets {
  std::vector<Video> all() const;  // in the order below

  Annotations annotations;
  std::vector<Video> train = {}, val = {}, test = {};  // the last two may be empty
};

// Draws the subsets that are asked for and that `places` lacks, and notes there what is trained on.
// `earlier` are the runs that training starts from, or the one that it resumes. Their videos are not tested
// on. Faults in rows go into `faults`.
Subsets open_subsets(DataPlaces& places, TrainingSettings& settings, const std::vector<Path>& earlier,
                     Faults& faults);

// How to read labels with `settings`. Only those that the user gave for this command must fit the file.
LabelOptions label_options(const TrainingSettings& settings);

// Marks a stored run's ways of reading labels as inherited.
void inherit_label_settings(TrainingSettings& settings);

// A challenge keeps its test labels to itself. Its validation subset then stands in.
void choose_test_subset(const Annotations& annotations, TrainingSettings& settings);

// Moves the videos that are in no subset, or in that of training, to where the run's split has them. In
// cross-validation it moves those of any subset.
void apply_split(const DataPlaces& places, const std::string& train_subset, Annotations& annotations);

// Leaves a few labelled videos in each subset, always the same. The classes stay as they are.
void keep_few_for_trial(Annotations& annotations);

// A line for each subset.
std::string describe(const Subsets& subsets);

// {"subsets", "segments", "features"}. `features` are those of subsets.all(), unless `places` has videos.
// For features, "first_features" adds a digest for each of the first few training videos.
Json fingerprint_of(const Subsets& subsets, const DataPlaces& places, const std::vector<Array>& features);

// Notes the fingerprint in `places`. Throws InputError if they have another from the start of `run`.
void keep_fingerprint(const Json& fingerprint, DataPlaces& places, const Path& run);

// Throws InputError if the run's own place now has other features for all of those first videos.
void require_own_features(const DataPlaces& places, int64_t width, const std::string& crop_axis);

// The videos that eval, score, fuse and report score. They are those that training would have tested on.
struct ScoredSubset {
  // Of a run whose model has `classes`. `asked` is a subset, or empty for the run's test subset.
  // Throws InputError if the run was trained on any of it, unless it is the training subset.
  // A cross-validated run that is given no new videos to test on has kHeldOut, which its folds must answer.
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
  bool is_training = false, needs_folds = false, is_trial = false;
  std::vector<std::string> unlabelled;

 private:
  bool is(const std::string& subset) const;
  bool take_held_out(const Split& split, const std::string& asked);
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
