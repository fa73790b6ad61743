// Which of a video's arrays are its features. A file may hold two streams of them, and masks or names beside.
#pragma once

#include "data/stores/store.h"

namespace fg {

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
Streams choose_streams(const VideoArrays& video, int64_t expected_width);

inline constexpr const char* kWidthAdvice =
    "give the width with --set feat_dim or feature_dim, whichever the model has.";

}  // namespace fg
