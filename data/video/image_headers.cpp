// What stb_image overlooks or misreads in the file of an image.
#include <algorithm>
#include <charconv>
#include <cstdint>

#include "data/video/image.h"

namespace fg {
namespace {

constexpr std::string_view kJpegStart = "\xFF\xD8", kJpegEnd = "\xFF\xD9", kPngStart = "\x89PNG\r\n\x1A\n";

// An unsigned number of `count` bytes, or 0 past the end.
size_t unsigned_at(std::string_view bytes, size_t at, size_t count, bool big_endian = true) {
  if (at + count > bytes.size()) return 0;
  size_t number = 0;
  for (size_t i = 0; i < count; ++i) {
    number = 256 * number + static_cast<uint8_t>(bytes[at + (big_endian ? i : count - 1 - i)]);
  }
  return number;
}

// A JPEG begins with segments: a marker of 2 bytes, a length of 2 that counts itself, and the content.
struct JpegParts {
  std::string_view exif, picture;
};

JpegParts parts_of_jpeg(std::string_view file) {
  constexpr size_t kExifMarker = 0xFFE1, kPictureMarker = 0xFFDA;
  JpegParts parts;
  size_t at = kJpegStart.size();
  while (at + 4 <= file.size() && unsigned_at(file, at, 2) != kPictureMarker) {
    const size_t marker = unsigned_at(file, at, 2), length = unsigned_at(file, at + 2, 2);
    const bool is_padding = marker < 0xFF01 || marker == 0xFFFF;
    const std::string_view content = file.substr(at + 4, length - 2);
    if (marker == kExifMarker && content.starts_with("Exif") && content.size() > 6) {
      parts.exif = content.substr(6);
    }
    at += is_padding ? 1 : 2 + length;
  }
  parts.picture = file.substr(std::min(at, file.size()));
  return parts;
}

// A PNG is chunks: a length of 4 bytes, a name of 4, the content, and a checksum of 4.
std::string_view exif_of_png(std::string_view file) {
  for (size_t at = kPngStart.size(); at + 8 <= file.size(); at += 12 + unsigned_at(file, at, 4)) {
    if (file.substr(at + 4, 4) == "eXIf") return file.substr(at + 8, unsigned_at(file, at, 4));
  }
  return {};
}

}  // namespace

// EXIF data are a TIFF file: "II" or "MM" for the order of bytes, and at byte 4 the place of a table.
// That has a count, and then entries of 12 bytes: a tag, a type, a count, and at byte 8 a value.
int exif_orientation(std::string_view file) {
  constexpr size_t kOrientationTag = 274;
  const std::string_view exif = file.starts_with(kJpegStart)  ? parts_of_jpeg(file).exif
                                : file.starts_with(kPngStart) ? exif_of_png(file)
                                                              : "";
  const auto number = [&](size_t at, size_t count) {
    return unsigned_at(exif, at, count, exif.starts_with("MM"));
  };
  const size_t table = number(4, 4);
  for (size_t i = 0; i < number(table, 2); ++i) {
    const size_t entry = table + 2 + 12 * i;
    if (number(entry, 2) == kOrientationTag) return static_cast<int>(number(entry + 8, 2));
  }
  return 1;
}

bool is_cut_short(std::string_view file) {
  if (file.starts_with(kJpegStart)) {
    return parts_of_jpeg(file).picture.find(kJpegEnd) == std::string_view::npos;
  }
  // Some programs count two bytes of a BMP's padding that they do not write.
  return file.starts_with("BM") && unsigned_at(file, 2, 4, /*big_endian=*/false) > file.size() + 2;
}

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
