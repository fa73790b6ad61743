// The folder that training writes. docs/runs.md describes its files.
#pragma once

#include "data/files.h"
#include "data/json_fwd.h"

namespace fg {

inline constexpr int kRunFormatVersion = 1;

class RunFolder {
 public:
  explicit RunFolder(Path path) : path_(std::move(path)) {}

  const Path& path() const { return path_; }
  Path config() const { return path_ / "config.json"; }
  Path model() const { return path_ / "model.safetensors"; }
  Path suppression() const { return path_ / "suppression.safetensors"; }
  Path checkpoint() const { return path_ / "checkpoint.safetensors"; }
  Path log() const { return path_ / "log.jsonl"; }
  Path predictions() const { return path_ / "predictions.json"; }

  // Throws InputError unless a new run may go here. It changes nothing.
  void require_free(bool overwrite) const;

  // Makes and locks the folder, removes the files of an earlier run, and writes config.json.
  void create(const Json& config, bool overwrite);

  // Keeps other training out of the folder for as long as this object, or a copy, lives.
  void lock();

  Json read_config() const;  // throws InputError if this is no run, or one in a later format

  // model.safetensors is written last, and says whether training reached its end.
  bool finished() const;

 private:
  Path path_;
  std::shared_ptr<void> lock_;
};

}  // namespace fg
