// The folder that training writes. docs/runs.md describes its files.
#pragma once

#include "data/safetensors.h"
#include "train/run/run_paths.h"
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

}  // namespace fg
