// What an S-GEAR run stores, and the way back from a run folder to a model.
#pragma once

#include "train/inputs/scored_subset.h"
#include "train/sgear/loader.h"

namespace fg::sgear {

// The content of config.json.
struct RunConfig {
  static RunConfig read(const RunFolder& run);
  Json to_json() const;

  // Takes the places that are not empty. Throws InputError if a model of frames is given features.
  void move_data(const DataPlaces& to);

  RunSettings settings;
  std::vector<ActionClass> classes;
  DataPlaces data;
  Path init, visual_run, language_file;   // what training started from, if anything
  std::vector<std::string> skipped = {};  // the stages of the paper's chain that it went without
  int64_t train_clips = 0;
};

Inputs read_inputs(const RunFolder& run, const RunConfig& config);
void write_inputs(const RunFolder& run, const Inputs& inputs);

struct TrainedModel {
  static TrainedModel load(const RunFolder& run, const RunConfig& config, Device device);

  RunConfig config;
  Network network;
  Inputs inputs;
};

// `asked`, or else the run's test subset, with the run's classes. Throws InputError if it contradicts those.
ScoredSubset subset_to_score(const RunFolder& run, const RunConfig& config, const std::string& asked);

// Throws InputError, with the first difference, unless the two lists are equal.
void require_same_classes(const std::vector<ActionClass>& a, const Path& a_source,
                          const std::vector<ActionClass>& b, const Path& b_source);

}  // namespace fg::sgear
