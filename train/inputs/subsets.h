// Where a run's data are, and their labelled videos by subset.
#pragma once

#include "data/labels/subset_checks.h"
#include "train/inputs/input_settings.h"
#include "train/inputs/trained_on.h"

namespace fg {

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
  Json fingerprint = {};  // see fingerprint.h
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

// Moves the videos that are in no subset, or in that of training, to where `split` has them.
void apply_split(const Split& split, const std::string& train_subset, Annotations& annotations);

// A line for each subset.
std::string describe(const Subsets& subsets);

}  // namespace fg
