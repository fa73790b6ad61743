// What stb_image overlooks in the file of an image.
#pragma once

#include <string_view>

namespace fg {

// From 1, which is upright, to 8, as a JPEG's or a PNG's EXIF data give it.
int exif_orientation(std::string_view file);

// Whether a JPEG or a BMP lacks its end, which stb_image would fill in.
bool is_cut_short(std::string_view file);

}  // namespace fg
