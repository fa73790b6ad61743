// From a decoded frame to the square of numbers that a network reads.
#pragma once

#include "data/video/image.h"

namespace fg {

// Resize the short side, perhaps flip, then crop.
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
