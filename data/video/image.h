// Reading and resizing pictures.
#pragma once

#include <array>
#include <string_view>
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

// From 1, which is upright, to 8, as a JPEG's or a PNG's EXIF data give it.
int exif_orientation(std::string_view file);

// Whether a JPEG or a BMP lacks its end, which stb_image would fill in.
bool is_cut_short(std::string_view file);

// Binary PPM and PGM: "P6" or "P5", the width, the height and the level of white, and then the samples.
// stb_image would take the low byte of a 16-bit sample, and every white as 255.
struct PpmHeader {
  int64_t width, height, white;
  size_t bytes;  // of the header itself
};

bool is_ppm(std::string_view file);

// Each throws InputError, naming `source`.
PpmHeader read_ppm_header(std::string_view file, const std::string& source);
Image read_ppm(std::string_view file, const std::string& source);

// It compares each frame with the one before, so it is causal.
class MotionCues {
 public:
  void add(const Image& frame);

  // Three numbers for each cell of an 8 by 8 grid, over the frames since the last call.
  void append_to(std::vector<float>& row);

 private:
  // Over a cell's pixels, of the brightness's gradients x and y and its change t.
  struct Sums {
    double pixels, change, xx, xy, yy, xt, yt;
  };
  static constexpr int64_t kGrid = 8;
  std::array<Sums, kGrid * kGrid> cells_{};
  std::vector<float> before_;
};

// The mean red, green and blue of each cell of a 2 by 2 grid.
void append_colours(const Image& frame, std::vector<float>& row);

}  // namespace fg
