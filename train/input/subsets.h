// Where a run's data are, and their labelled videos by subset.
#pragma once

#include "data/labels/split.h"
#include "train/input/settings.h"

namespace fg {

// "data" in config.json.
struct DataPlaces {
  static DataPlaces from_json(const Json& data);
  Json to_json() const;

  void move(const DataPlaces& to);  // takes the places that are not empty
  const Path& media() const { return videos.empty() ? features : videos; }

  Path annotations, features = {}, videos = {};
  Split split = {};  // the subsets that training drew
};

struct Subsets {
  std::vector<Video> all() const;  // in the order below

  Annotations annotations;
  std::vector<Video> train = {}, val = {}, test = {};  // the last two may be empty
};

// Draws the subsets that are asked for and that `places` lacks, and notes them there.
// Faults in rows go into `faults`.
Subsets open_subsets(DataPlaces& places, TrainingSettings& settings, Faults& faults);

// For scoring a trained model. A video with no subset is in the test subset, unless training drew another for
// it. Throws InputError on a label that `classes` lack.
Annotations labels_for_model(const DataPlaces& places, const TrainingSettings& settings,
                             const std::vector<std::string>& classes);

// `asked`, or else a run's test subset.
std::string subset_to_score(const std::string& asked, const std::string& test_subset);

// A line for each subset.
std::string describe(const Subsets& subsets);

}  // namespace fg
