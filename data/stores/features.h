// Features: for each video a matrix [steps, width], read from where it lies.
#pragma once

#include <cmath>

#include "data/array.h"
#include "data/labels/annotations.h"
#include "engine/tensor.h"

namespace fg {

inline constexpr double kMaxFeature = 1e15;  // its square must fit in float32
inline bool is_feature(float x) { return std::abs(x) <= kMaxFeature; }

// The setting crop_axis. If it is "0", "1" or "2", an array of three axes is averaged over that one.
inline constexpr const char* kNoCrops = "none";

// `path` is a folder with a file for each video, a file of many videos, a folder of such files, or an LMDB.
// Checks every value, and throws one InputError with all faults. Arrays may be [width, steps]: the width is
// the axis that is `expected_width` (if not 0), or equal in all. Columns that count the rows are left out.
std::vector<Array> open_features(const Path& path, const std::vector<Video>& videos,
                                 int64_t expected_width = 0, const std::string& crop_axis = kNoCrops);

// The video_key of each video that has features there. The `known` ones show how the store names them.
std::vector<std::string> stored_videos(const Path& path, const std::vector<Video>& known);

// One video's own file.
Array open_feature_file(const Path& file, int64_t width, const std::string& crop_axis = kNoCrops);

// A vector for each class, [K, width]. The file's extension decides its format:
//   .json          {"class name": [numbers], ...}, in any order
//   .npy           a matrix with a row for each class, in their order
//   .safetensors   one such matrix. If its metadata list the "classes", in any order
Tensor read_embeddings(const Path& file, const std::vector<ActionClass>& classes);
void write_embeddings(const Path& file, const Tensor& rows, const std::vector<ActionClass>& classes);

}  // namespace fg
