// The folder that training writes. docs/runs.md describes its files.
#pragma once

#include "data/safetensors.h"
#include "train/settings.h"

namespace fg {

inline constexpr int kRunFormatVersion = 1;

// As config.json records where data were.
inline std::string stored_path(const Path& path) {
  return path.empty() ? "" : std::filesystem::absolute(path).string();
}

class RunFolder {
 public:
  explicit RunFolder(Path path) : path_(std::move(path)) {}

  const Path& path() const { return path_; }
  Path config() const { return path_ / "config.json"; }
  Path model() const { return path_ / "model.safetensors"; }
  Path suppression() const { return path_ / "suppression.safetensors"; }
  Path inputs() const { return path_ / "inputs.safetensors"; }
  Path logits(const std::string& subset) const;
  Path checkpoint() const { return path_ / "checkpoint.safetensors"; }
  Path log() const { return path_ / "log.jsonl"; }
  Path report() const { return path_ / "report.html"; }
  Path scores() const { return path_ / "scores.json"; }
  Path predictions() const { return path_ / "predictions.json"; }

  // Throws InputError unless a new run may go here. It changes nothing.
  void require_free(bool overwrite) const;

  // Makes and locks the folder, removes the files of an earlier run, and writes config.json.
  void create(const Json& config, bool overwrite);

  void write_config(const Json& config) const;

  // Keeps other training out of the folder for as long as this object, or a copy, lives.
  void lock();

  Json read_config() const;  // throws InputError if this is no run, or one in a later format

  std::string model_name() const;

  // Reads the settings of a run of `model`.
  // `read_rest` takes the other keys, and may throw the JSON library's errors.
  void read_config(const std::string& model, Settings& settings,
                   const std::function<void(const Json&)>& read_rest) const;

  Safetensors weights() const;  // throws InputError if training has left none yet
  std::string how_to_finish() const { return "Finish it with: foregrad train --resume " + path_.string(); }

  // model.safetensors is written last, and says whether training reached its end.
  bool finished() const;
  void warn_if_unfinished() const;

 private:
  Path path_;
  std::shared_ptr<void> lock_;
};

}  // namespace fg
