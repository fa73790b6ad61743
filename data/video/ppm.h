// Binary PPM and PGM: "P6" or "P5", the width, the height and the level of white, and then the samples.
// stb_image would take the low byte of a 16-bit sample, and every white as 255.
#pragma once

#include "data/video/image.h"

namespace fg {

struct PpmHeader {
  int64_t width, height, white;
  size_t bytes;  // of the header itself
};

bool is_ppm(std::string_view file);

// Each throws InputError, naming `source`.
PpmHeader read_ppm_header(std::string_view file, const std::string& source);
Image read_ppm(std::string_view file, const std::string& source);

}  // namespace fg
