// Features that need no network: where a square picture moves, which way, and its colours.
#pragma once

#include <array>

#include "data/video/image.h"

namespace fg {

// It compares each frame with the one before, so it is causal.
class MotionCues {
 public:
  void add(const Image& frame);

  // Three numbers for each cell of an 8 by 8 grid, over the frames since the last call.
  void append_to(std::vector<float>& row);

 private:
  // Over a cell's pixels, of the brightness's gradients x and y and its change t.
  struct Sums {
    double pixels, change, xx, xy, yy, xt, yt;
  };
  static constexpr int64_t kGrid = 8;
  std::array<Sums, kGrid * kGrid> cells_{};
  std::vector<float> before_;
};

// The mean red, green and blue of each cell of a 2 by 2 grid.
void append_colours(const Image& frame, std::vector<float>& row);

}  // namespace fg
