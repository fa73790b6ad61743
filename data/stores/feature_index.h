// The parts of open_features: finding a video's arrays, choosing its features, and checking their values.
#pragma once

#include "data/array.h"
#include "data/labels/annotations.h"
#include "data/stores/store.h"

namespace fg {

// Which of a video's arrays are its features. A file may hold two streams of them, and masks or names beside.
struct NamedArray {
  Path file;
  std::string name;  // in that file
  std::string role;  // the name without the video's, such as "rgb"
  Array array;
};

struct VideoArrays {
  std::string place;  // for messages
  std::vector<NamedArray> arrays;
};

VideoArrays arrays_in_file(const Path& file);

// One matrix, or two that are to be joined: RGB and then flow.
struct Streams {
  std::string place;
  std::vector<Array> parts;
};

// No matrix that may hold features is passed over: it is taken, or named in an InputError. The exception
// is a model whose `expected_width` (0 if there is none) is that of the main matrix alone.
Streams choose_streams(const VideoArrays& video, int64_t expected_width, const std::string& crop_axis);

inline constexpr const char* kWidthAdvice =
    "give the width with --set feat_dim or feature_dim, whichever the model has.";

// Where a folder, a file or a database keeps each video's arrays. Names match by `video_key`.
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

// Values that cannot be a video's features. Each check throws InputError, which starts with `place`.
void require_finite(const Array& features, const std::string& place);

// Rows that never change cannot show where an action starts. They are what a failed extractor leaves.
void require_change(const Array& features, const Video& video, const std::string& place);

// A video in other units than the rest, such as pixels among fractions, would flatten them or be flattened.
void require_same_units(const std::vector<Array>& features, const std::vector<std::string>& places);

// The columns that rise evenly from each row to the next, in every video. Frame numbers and times are no
// features: a model would learn from them when things happen in the training videos, not what they look like.
std::vector<int64_t> counting_columns(const std::vector<Array>& videos);

// `columns` are in order.
Array without_columns(const Array& matrix, const std::vector<int64_t>& columns);

}  // namespace fg
