// Reading and resizing pictures.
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

// How a frame becomes the square that a network reads: resize the short side, perhaps flip, then crop.
// `top` and `left` go from 0 to 1 as the crop goes from one edge to the other.
struct View {
  int64_t short_side, crop;
  double top = 0.5, left = 0.5;
  bool flip = false;
};

// Writes [3, crop, crop], from 0 to 1.
// Bilinear with half-pixel centres, as PyTorch resizes without antialiasing.
void render(const Image& image, const View& view, float* planes);

}  // namespace fg
