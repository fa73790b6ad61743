#pragma once

#include <vector>

#include "data/files.h"

namespace fg {

inline constexpr int64_t kMaxImageSide = 16384;

struct Image {
  int64_t height = 0, width = 0;
  std::vector<uint8_t> rgb;  // [height, width, 3]
};

// JPEG, PNG, BMP or PPM, turned upright as its EXIF data say.
Image read_image(const Path& path);

// Averages squares of pixels, as large as leave the short side at least `side`. Bilinear resizing alone would
// skip most pixels of a large frame.
Image shrink_towards(Image image, int64_t side);

// The whole image as a square, each pixel the mean of those that it covers.
Image squeezed(const Image& image, int64_t side);

}  // namespace fg
