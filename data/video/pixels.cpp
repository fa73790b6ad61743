#include "data/video/pixels.h"

#include <algorithm>
#include <cmath>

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

}  // namespace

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

}  // namespace fg
