#include "data/video/framing.h"

#include <cmath>

#include "data/faults.h"
#include "data/parse.h"

namespace fg {
namespace {

// Nothing unless each is a whole number of pixels.
std::vector<int64_t> pixel_counts(const std::string& list, char separator) {
  std::vector<int64_t> counts;
  for (const std::string& word : split_at(list, separator)) {
    const double count = parse_number(trimmed(word)).value_or(-1);
    if (count < 0 || count > kMaxImageSide || count != std::floor(count)) return {};
    counts.push_back(static_cast<int64_t>(count));
  }
  return counts;
}

Image cut_out(const Image& image, const Region& region) {
  region.require_within({0, 0, image.width, image.height});
  Image result{region.height, region.width, {}};
  for (int64_t row = region.y; row < region.y + region.height; ++row) {
    const auto first = image.rgb.begin() + 3 * (row * image.width + region.x);
    result.rgb.insert(result.rgb.end(), first, first + 3 * region.width);
  }
  return result;
}

Region middle_of(const Image& image, const Region& shape) {
  const int64_t width = std::clamp<int64_t>(image.height * shape.width / shape.height, 1, image.width);
  const int64_t height = std::clamp<int64_t>(image.width * shape.height / shape.width, 1, image.height);
  return {(image.width - width) / 2, (image.height - height) / 2, width, height};
}

// From a frame of the size `from` to `image`.
Region scaled_to(const Image& image, const Region& part, const Region& from) {
  return {part.x * image.width / from.width, part.y * image.height / from.height,
          std::max<int64_t>(part.width * image.width / from.width, 1),
          std::max<int64_t>(part.height * image.height / from.height, 1)};
}

void mirror(Image& image) {
  for (int64_t row = 0; row < image.height; ++row) {
    uint8_t* pixels = &image.rgb[3 * row * image.width];
    for (int64_t left = 0, right = image.width - 1; left < right; ++left, --right) {
      std::swap_ranges(pixels + 3 * left, pixels + 3 * left + 3, pixels + 3 * right);
    }
  }
}

// Each is one of ffmpeg's expressions. Without `exact`, it would round them to even numbers.
std::string crop_filter(const std::string& x, const std::string& y, const std::string& width,
                        const std::string& height) {
  return text(",crop=x='", x, "':y='", y, "':w='", width, "':h='", height, "':exact=1");
}

}  // namespace

bool Region::has_shape_of(const Region& other) const {
  return 100 * std::abs(width * other.height - height * other.width) <= width * other.height;
}

void Region::require_within(const Region& frame) const {
  if (x + width <= frame.width && y + height <= frame.height) return;
  throw InputError("crop=", x, ',', y, ',', width, ',', height, " reaches outside the frame, which is ",
                   frame.width, 'x', frame.height, ". Give x,y,width,height in pixels from the top left.");
}

Region parse_crop(const std::string& crop) {
  if (crop == "none") return {};
  const bool in_brackets = crop.starts_with('[') && crop.ends_with(']');
  const std::vector<int64_t> counts = pixel_counts(in_brackets ? crop.substr(1, crop.size() - 2) : crop, ',');
  if (counts.size() == 4 && counts[2] > 0 && counts[3] > 0) {
    return {counts[0], counts[1], counts[2], counts[3]};
  }
  throw InputError("crop is ", in_quotes(crop), "; it must be x,y,width,height in whole pixels, or none");
}

Region parse_frame_size(const std::string& size) {
  if (size == "any" || size == "auto") return {};
  const std::vector<int64_t> counts = pixel_counts(size, 'x');
  if (counts.size() == 2 && counts[0] > 0 && counts[1] > 0) return {0, 0, counts[0], counts[1]};
  throw InputError("frame_size is ", in_quotes(size), "; it must be a size such as 1280x720, or any");
}

Region shape_seen(const std::string& frame_size, const std::string& crop) {
  return crop == "none" ? parse_frame_size(frame_size) : parse_crop(crop);
}

Image Framing::applied_to(Image image) const {
  if (!region.empty()) image = cut_out(image, region);
  if (!shape.empty()) image = cut_out(image, middle_of(image, shape));
  if (!part.empty()) image = cut_out(image, scaled_to(image, part, shape));
  if (mirrors) mirror(image);
  return image;
}

std::string Framing::filters() const {
  std::string filters;
  if (!region.empty()) {
    // ffmpeg would move a region that does not fit. It refuses a width of 0.
    const std::string fits =
        text("lte(", region.x + region.width, ",iw)*lte(", region.y + region.height, ",ih)");
    filters +=
        crop_filter(text(region.x), text(region.y), text(fits, '*', region.width), text(region.height));
  }
  if (!shape.empty()) {
    filters += crop_filter("floor((iw-ow)/2)", "floor((ih-oh)/2)",
                           text("clip(floor(ih*", shape.width, '/', shape.height, "),1,iw)"),
                           text("clip(floor(iw*", shape.height, '/', shape.width, "),1,ih)"));
  }
  if (!part.empty()) {
    const auto across = [&](int64_t pixels) { return text("floor(iw*", pixels, '/', shape.width, ')'); };
    const auto down = [&](int64_t pixels) { return text("floor(ih*", pixels, '/', shape.height, ')'); };
    filters += crop_filter(across(part.x), down(part.y), text("max(1,", across(part.width), ')'),
                           text("max(1,", down(part.height), ')'));
  }
  if (mirrors) filters += ",hflip";

  // These filters need square pixels, and cannot follow a change of size midway. `scale` keeps the size that
  // it gives the first picture.
  return filters.empty() ? "" : ",scale=w='round(iw*sar)':h=ih" + filters;
}

}  // namespace fg
