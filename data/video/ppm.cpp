#include "data/video/ppm.h"

#include <algorithm>
#include <charconv>

#include "engine/error.h"

namespace fg {

bool is_ppm(std::string_view file) { return file.starts_with("P6") || file.starts_with("P5"); }

PpmHeader read_ppm_header(std::string_view file, const std::string& source) {
  size_t at = 2;
  const auto next_number = [&] {
    // Spaces may come first, and comments from # to the end of a line.
    while ((at = file.find_first_not_of(" \t\r\n", at)) < file.size() && file[at] == '#') {
      at = file.find('\n', at);
    }
    int64_t number = 0;
    if (at < file.size()) {
      at = std::from_chars(&file[at], file.data() + file.size(), number).ptr - file.data();
    }
    return number;
  };
  const int64_t width = next_number();
  const int64_t height = next_number();
  const int64_t white = next_number();
  if (std::min({width, height, white}) < 1 || white > 65535) {
    throw InputError(source, " is not a readable image: its PPM header is damaged");
  }
  if (std::max(width, height) > kMaxImageSide) {
    throw InputError(source, " has a side over the limit, ", kMaxImageSide, " pixels");
  }
  return {width, height, white, at + 1};
}

Image read_ppm(std::string_view file, const std::string& source) {
  const PpmHeader header = read_ppm_header(file, source);
  const int64_t pixels = header.height * header.width;
  const int64_t channels = file.starts_with("P6") ? 3 : 1;
  const int64_t sample_bytes = header.white > 255 ? 2 : 1;
  if (file.size() < header.bytes + pixels * channels * sample_bytes) {
    throw InputError(source, " is truncated. Use a whole copy.");
  }
  const auto* samples = reinterpret_cast<const uint8_t*>(file.data()) + header.bytes;
  Image image{header.height, header.width, std::vector<uint8_t>(3 * pixels)};
  for (int64_t i = 0; i < 3 * pixels; ++i) {
    const uint8_t* sample = samples + (channels == 3 ? i : i / 3) * sample_bytes;
    const int64_t level = sample_bytes == 2 ? 256 * sample[0] + sample[1] : sample[0];
    image.rgb[i] =
        static_cast<uint8_t>((255 * std::min(level, header.white) + header.white / 2) / header.white);
  }
  return image;
}

}  // namespace fg
