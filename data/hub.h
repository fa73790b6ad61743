// The files of a pretrained model: a folder, or a name on the Hugging Face Hub.
//
// A file of the Hub is fetched when it is first asked for, so read what tells whether the model is usable
// before its weights. $HF_ENDPOINT names a mirror, and $HF_TOKEN opens private models.
#pragma once

#include "data/files.h"
#include "data/json.h"
#include "data/safetensors.h"

namespace fg {

class ModelFiles {
 public:
  explicit ModelFiles(const std::string& name_or_folder);

  std::optional<Path> find(const std::string& name);
  Json read_object(const std::string& name);  // of a JSON file. It is empty if the model has none
  [[noreturn]] void refuse_without(const std::string& name, const std::string& advice) const;

  // Of model.safetensors, or of all its shards. This completes a download.
  Safetensors weights();

  const Path& folder() const { return folder_; }

 private:
  void read_record();
  std::optional<Path> fetch(const std::string& name);
  Safetensors read_weights(const Path& file) const;
  std::string url_of(const std::string& name) const;

  std::string model_, endpoint_;  // empty for a user's folder
  Path folder_;
  // Where a download came from, and the digest of each file, or null for one that the model lacks.
  Json record_;
  std::optional<FolderLock> lock_;  // held from the first fetch on
};

}  // namespace fg
