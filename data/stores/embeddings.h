// A vector for each class, [K, width]. The file's extension decides its format:
//   .json          {"class name": [numbers], ...}, in any order
//   .npy           a matrix with a row for each class, in their order
//   .safetensors   one such matrix. If its metadata list the "classes", in any order
#pragma once

#include "data/labels/annotations.h"
#include "engine/tensor.h"

namespace fg {

Tensor read_embeddings(const Path& file, const std::vector<ActionClass>& classes);
void write_embeddings(const Path& file, const Tensor& rows, const std::vector<ActionClass>& classes);

}  // namespace fg
