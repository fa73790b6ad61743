#pragma once

#include <filesystem>

#include "engine/tensor.h"

namespace fg {

// A JPEG, PNG, BMP or PPM file as float32 [3, height, width]: red, green and blue, from 0 to 1.
// With a `side`, its short side is first scaled to that, and the middle square is taken.
Tensor load_image(const std::filesystem::path& path, int64_t side = 0);

}  // namespace fg
