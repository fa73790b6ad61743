#include "data/video/image.h"
#include "data/video/load_image.h"

#include <algorithm>
#include <cmath>

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_ONLY_BMP
#define STBI_MAX_DIMENSIONS fg::kMaxImageSide
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-function"
#include <stb/stb_image.h>
#pragma GCC diagnostic pop

namespace fg {
namespace {

// A point between two pixels.
struct Tap {
  int64_t low, high;
  float share;  // of `high`
};

std::vector<Tap> taps_along(int64_t length, int64_t shortest, const View& view, double place, bool flip) {
  const int64_t resized = std::max(length * view.short_side / shortest, view.short_side);
  const int64_t offset = std::llrint(place * static_cast<double>(resized - view.crop));  // halves go to even
  std::vector<Tap> taps;
  for (int64_t i = offset; i < offset + view.crop; ++i) {
    const double centre = static_cast<double>(flip ? resized - 1 - i : i) + 0.5;
    const double source =
        std::max(centre * static_cast<double>(length) / static_cast<double>(resized) - 0.5, 0.0);
    const auto low = static_cast<int64_t>(source);
    taps.push_back(
        {low, std::min(low + 1, length - 1), static_cast<float>(source - static_cast<double>(low))});
  }
  return taps;
}

Image averaged(const Image& image, int64_t height, int64_t width) {
  const auto covered = [](int64_t i, int64_t from, int64_t to) {
    return std::pair(i * from / to, std::max((i + 1) * from / to, i * from / to + 1));
  };
  Image result{height, width, {}};
  result.rgb.reserve(3 * height * width);
  for (int64_t row = 0; row < height; ++row) {
    const auto [top, bottom] = covered(row, image.height, height);
    std::vector<int64_t> columns(3 * image.width);
    for (int64_t i = top; i < bottom; ++i) {
      for (int64_t j = 0; j < 3 * image.width; ++j) columns[j] += image.rgb[3 * image.width * i + j];
    }
    for (int64_t at = 0; at < 3 * width; ++at) {
      const auto [left, right] = covered(at / 3, image.width, width);
      const int64_t area = (bottom - top) * (right - left);
      int64_t total = area / 2;
      for (int64_t j = left; j < right; ++j) total += columns[3 * j + at % 3];
      result.rgb.push_back(static_cast<uint8_t>(total / area));
    }
  }
  return result;
}

// EXIF's orientations 5 to 8 swap rows and columns. Some then count the stored ones from the far end.
Image upright(Image stored, int orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  const bool swaps = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image shown{swaps ? stored.width : stored.height, swaps ? stored.height : stored.width, {}};
  shown.rgb.resize(stored.rgb.size());
  for (int64_t i = 0; i < shown.height; ++i) {
    for (int64_t j = 0; j < shown.width; ++j) {
      int64_t row = swaps ? j : i, column = swaps ? i : j;
      if (from_bottom) row = stored.height - 1 - row;
      if (from_right) column = stored.width - 1 - column;
      std::copy_n(&stored.rgb[3 * (row * stored.width + column)], 3, &shown.rgb[3 * (i * shown.width + j)]);
    }
  }
  return shown;
}

}  // namespace

Image read_image(const Path& path) {
  const Bytes file = map_file(path);
  if (is_ppm(file.view)) return read_ppm(file.view, path);
  if (is_cut_short(file.view)) throw InputError(path, " is truncated. Use a whole copy.");
  int width = 0, height = 0, channels = 0;
  const std::shared_ptr<uint8_t> pixels(
      stbi_load_from_memory(reinterpret_cast<const uint8_t*>(file.view.data()),
                            static_cast<int>(std::min<size_t>(file.view.size(), INT32_MAX)), &width, &height,
                            &channels, 3),
      stbi_image_free);
  if (!pixels || width * height == 0) {
    throw InputError(path, " is not a readable image: ", pixels ? "it is empty" : stbi_failure_reason());
  }
  Image stored{height, width, {pixels.get(), pixels.get() + int64_t{3} * width * height}};
  return upright(std::move(stored), exif_orientation(file.view));
}

Image shrink_towards(Image image, int64_t side) {
  const int64_t factor = std::min(image.height, image.width) / side;
  return factor <= 1 ? std::move(image) : averaged(image, image.height / factor, image.width / factor);
}

Image squeezed(const Image& image, int64_t side) { return averaged(image, side, side); }

void render(const Image& image, const View& view, float* planes) {
  const int64_t shortest = std::min(image.height, image.width);
  const std::vector<Tap> rows = taps_along(image.height, shortest, view, view.top, false);
  const std::vector<Tap> cols = taps_along(image.width, shortest, view, view.left, view.flip);
  const auto between = [](float a, float b, float share) { return a + share * (b - a); };
  for (int channel = 0; channel < 3; ++channel) {
    for (const Tap& row : rows) {
      const uint8_t *above = &image.rgb[3 * row.low * image.width + channel],
                    *below = &image.rgb[3 * row.high * image.width + channel];
      for (const auto& [low, high, share] : cols) {
        *planes++ = between(between(above[3 * low], above[3 * high], share),
                            between(below[3 * low], below[3 * high], share), row.share) /
                    255;
      }
    }
  }
}

Tensor load_image(const Path& path, int64_t side) {
  if (side < 0 || side > kMaxImageSide) {
    throw InputError("load_image: the side must be from 1 to ", kMaxImageSide,
                     ", or 0 for the whole image, not ", side);
  }
  const Image image = read_image(path);
  Tensor planes(side > 0 ? Shape{3, side, side} : Shape{3, image.height, image.width}, {});
  float* values = planes.mutable_data<float>();
  if (side > 0) {
    render(shrink_towards(image, side), {.short_side = side, .crop = side}, values);
    return planes;
  }
  for (int64_t channel = 0; channel < 3; ++channel) {
    for (size_t at = channel; at < image.rgb.size(); at += 3) {
      *values++ = static_cast<float>(image.rgb[at]) / 255;
    }
  }
  return planes;
}

}  // namespace fg
