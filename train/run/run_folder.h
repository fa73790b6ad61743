// The folder that training writes. docs/runs.md describes its files.
#pragma once

#include "data/json.h"
#include "data/safetensors.h"
#include "data/stores/standardizer.h"
#include "train/run/settings.h"

namespace fg {

inline constexpr int kRunFormatVersion = 2;

class RunFolder {
 public:
  explicit RunFolder(Path path) : path_(std::move(path)) {}

  const Path& path() const { return path_; }
  Path config() const { return file("config.json"); }
  Path model() const { return file("model.safetensors"); }
  Path suppression() const { return file("suppression.safetensors"); }
  Path inputs() const { return file("inputs.safetensors"); }
  Path logits(const std::string& subset) const;
  Path checkpoint() const { return file("checkpoint.safetensors"); }
  Path log() const { return file("log.jsonl"); }
  Path report() const { return file("report.html"); }
  Path scores() const { return file("scores.json"); }
  Path predictions() const { return file("predictions.json"); }
  Path comparison() const { return file("baseline.json"); }

  // The runs within this one.
  RunFolder baseline() const { return RunFolder(file("baseline.run")); }
  RunFolder fold(int64_t number) const { return RunFolder(file(text("fold-", number, ".run"))); }
  void make_inner_folder(const RunFolder& inner) const;  // as private as this run's weights

  // Throws InputError unless a new run may go here. A folder that exists is locked.
  // From then on, the files of a run that is to be replaced cannot be read.
  void reserve(bool overwrite);

  // Makes and locks the folder, and writes config.json. If an earlier run is there, it stays whole: the new
  // files go into a folder within, which is removed unless take_over() is called.
  void create(const Json& config, bool overwrite);

  // Puts the new run in the place of the earlier one. Call it once the new run has weights on the disk.
  void take_over() const;

  // Members that config.json has and `config` lacks are kept.
  void write_config(const Json& config) const;

  // Keeps other training out of the folder for as long as this object, or a copy, lives.
  void lock();

  Json read_config() const;  // throws InputError if this is no run, or one in a later format

  Safetensors weights() const;  // throws InputError if training has left none yet
  std::string how_to_finish() const { return "Finish it with: foregrad train --resume " + path_.string(); }

  // model.safetensors is written last, and says whether training reached its end.
  bool finished() const;
  void warn_if_unfinished() const;

 private:
  struct Writing;

  Path file(const std::string& name) const;

  Path path_;
  std::shared_ptr<Writing> writing_;  // once locked
};

// A run names its data by paths from its own folder. So it tells nothing of the folders above, and it still
// finds the data when both are moved together.

// As a config holds a path in memory: absolute, and in one spelling.
std::string stored_path(const Path& path);

// The way from `folder` to `target`. It starts with "./" or "../", as no model's name on the Hub does.
std::string path_from(const Path& folder, const Path& target);
std::string absolute_path(const Path& folder, const std::string& way);

// The content of config.json as it is written into `folder`. Each path then starts with "./" or "../".
Json with_relative_paths(Json config, const Path& folder);

// The way back. Any other path, such as the absolute one of an older run, stays as it is.
Json with_absolute_paths(Json config, const Path& folder);

// What is left to compare between two runs, or two machines: no paths of data, and "a folder" for a model's.
Json without_places(Json config);

// Copies the file's tensors whose names start with `prefix` into `state`. Throws InputError, naming the file,
// unless they are finite and their names and shapes are exactly those of `state`.
void load_state(const Safetensors& file, const std::string& prefix, const TensorMap& state);
void load_state(const TensorMap& values, const TensorMap& state, const Path& file);

// From a run's inputs.safetensors, with the same checks. It is undefined if the run has none.
Standardizer load_standardizer(const RunFolder& run, int64_t width);

// What a stored file means by a key that it lacks, because it was written before the key existed.
//
// A new key gets a row in run_config.cpp, or in its model's `old_settings`, with the value under which
// foregrad does what it did without the key. That need not be its default. A default may change, and a row
// never does.

// `stored` with each key that it lacks. `kind` is the model of a config.json, or "extractor" for
// extractor.json.
Json with_old_values(const std::string& kind, Json stored);

// Whether two configs, as config.json holds them, describe one run.

// The settings that a resumed run may change. They bear on time and memory, and not on what is learnt.
inline const std::vector<std::string> kResumableKeys = {"micro_batch", "recompute", "cache_mb",
                                                        "checkpoint_minutes"};
bool is_resumable(const std::string& assignment);

// A digest of each run's weights and of each file, in sorted order.
Json digests_of(const std::vector<Path>& runs_or_files);

struct Difference {
  std::string what;  // such as "settings.lr"
  std::string first, second;
};

// The first member that both have with unlike values.
std::optional<Difference> first_difference(const Json& first, const Json& second);

// The same for two configs, apart from what may change between the start of a run and its end.
std::optional<Difference> difference_from_plan(Json planned, const Json& stored);

// A checkpoint carries copies of its run's config.json and inputs.safetensors. So it alone is enough to
// resume, and it cannot be taken for another run's.
void add_copies_of_run(const RunFolder& run, TensorMap& tensors, Metadata& notes);

// Writes those files again if they are missing or cut short.
// Throws InputError if config.json describes another run than the checkpoint does. Every rank calls it.
void prepare_to_resume(const Path& folder);

// Finished, with no checkpoint left to go on from.
bool is_complete(const RunFolder& run);

}  // namespace fg
