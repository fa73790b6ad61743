// The part of each frame that a model sees.
#pragma once

#include <string>

#include "data/video/image.h"

namespace fg {

// In pixels, from the top left.
struct Region {
  bool operator==(const Region&) const = default;
  bool empty() const { return width == 0; }
  bool has_shape_of(const Region& other) const;    // to within a hundredth. An empty one has any shape
  void require_within(const Region& frame) const;  // throws InputError

  int64_t x = 0, y = 0, width = 0, height = 0;
};

// Each throws InputError.
Region parse_crop(const std::string& crop);        // "x,y,width,height". It is empty for "none"
Region parse_frame_size(const std::string& size);  // "WIDTHxHEIGHT". It is empty for "any" and "auto"
Region shape_seen(const std::string& frame_size, const std::string& crop);

// Steps in this order. An empty one is left out.
struct Framing {
  Image applied_to(Image image) const;
  std::string filters() const;  // the same for ffmpeg, each after a comma

  Region region = {};  // cut this out,
  Region shape = {};   // keep the largest middle that has this shape,
  Region part = {};    // and of that keep this, as if the middle had the size of `shape`
  bool mirrors = false;
};

}  // namespace fg
