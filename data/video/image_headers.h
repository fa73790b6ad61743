// What stb_image overlooks or misreads in the file of an image.
#pragma once

#include <string_view>

#include "data/video/image.h"

namespace fg {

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

}  // namespace fg
