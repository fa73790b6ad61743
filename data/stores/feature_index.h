// Where a folder, a file or a database keeps each video's arrays. Names match by `video_key`.
#pragma once

#include "data/labels/annotations.h"
#include "data/stores/streams.h"

namespace fg {

class FeatureIndex {
 public:
  // The `videos` that are wanted show whether the files are named after videos, or each hold many.
  FeatureIndex(const Path& path, const std::vector<Video>& videos);

  // Nothing if the video is not there.
  std::optional<VideoArrays> find(const std::string& video) const;

  // The names of all that it holds, as they are written there.
  const std::vector<std::string>& names() const { return names_; }

  // The video_key of each video that it holds. In a file of many, they are named where the `known` ones are.
  std::set<std::string> videos(const std::vector<Video>& known) const;

  // That of the files, if each video has its own.
  const std::string& extension() const { return extension_; }

 private:
  void add_store(const Path& file);
  bool has(const std::string& key) const { return files_.contains(key) || stored_.contains(key); }
  std::vector<NamedArray> arrays_under(const std::string& key) const;

  Path path_;
  std::vector<std::string> names_;
  std::string extension_;
  std::vector<std::string> suffixes_;               // as in "video_flow"
  std::map<std::string, std::vector<Path>> files_;  // these two by video_key
  std::map<std::string, std::vector<NamedArray>> stored_;
};

}  // namespace fg
