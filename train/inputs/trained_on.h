// What a run has learnt from, so that no command scores it as a test.
#pragma once

#include "data/labels/annotations.h"
#include "train/run/run_folder.h"

namespace fg {

enum class Exposure {
  none,
  trained,     // on this video
  same_group,  // on another video of its group
  unknown,     // an older run kept no record, and did not test on it
};

// "trained_on" in config.json. It includes what the runs that this one started from were trained on.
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

}  // namespace fg
