#include "data/video/image.h"

#include "engine/error.h"

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_ONLY_BMP
#define STBI_ONLY_PNM
#define STBI_MAX_DIMENSIONS fg::kMaxImageSide
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-function"
#include <stb/stb_image.h>
#pragma GCC diagnostic pop

namespace fg {

Image read_image(const Path& path) {
  const Bytes file = map_file(path);
  int width = 0, height = 0, channels = 0;
  const std::shared_ptr<uint8_t> pixels(
      stbi_load_from_memory(reinterpret_cast<const uint8_t*>(file.view.data()),
                            static_cast<int>(std::min<size_t>(file.view.size(), INT32_MAX)), &width, &height,
                            &channels, 3),
      stbi_image_free);
  if (!pixels || width * height == 0) {
    throw InputError(path.string(),
                     " is not a readable image: ", pixels ? "it is empty" : stbi_failure_reason());
  }
  return {height, width, {pixels.get(), pixels.get() + int64_t{3} * width * height}};
}

Image shrink_towards(Image image, int64_t side) {
  const int64_t factor = std::min(image.height, image.width) / side, area = factor * factor;
  if (factor <= 1) return image;
  Image small{image.height / factor, image.width / factor, {}};
  small.rgb.reserve(3 * small.height * small.width);
  for (int64_t row = 0; row < small.height; ++row) {
    std::vector<int64_t> columns(3 * image.width);
    for (int64_t i = row * factor; i < (row + 1) * factor; ++i) {
      for (int64_t j = 0; j < 3 * image.width; ++j) columns[j] += image.rgb[3 * image.width * i + j];
    }
    for (int64_t at = 0; at < 3 * small.width; ++at) {
      int64_t total = area / 2;
      for (int64_t j = 0; j < factor; ++j) total += columns[3 * (at / 3 * factor + j) + at % 3];
      small.rgb.push_back(static_cast<uint8_t>(total / area));
    }
  }
  return small;
}

}  // namespace fg
