// Features that need no network: where a square picture moves, which way, and its colours.
#include <cmath>

#include "data/video/image.h"

namespace fg {

void MotionCues::add(const Image& frame) {
  const int64_t side = frame.width;
  std::vector<float> now(side * side);
  for (size_t i = 0; i < now.size(); ++i) {
    now[i] = static_cast<float>(frame.rgb[3 * i] + frame.rgb[3 * i + 1] + frame.rgb[3 * i + 2]) / 765;
  }
  if (before_.empty()) before_ = now;
  const auto slope = [&](int64_t at, int64_t step) {
    return (now[at + step] - now[at - step] + before_[at + step] - before_[at - step]) / 4.0;
  };
  for (int64_t i = 1; i + 1 < side; ++i) {
    for (int64_t j = 1; j + 1 < side; ++j) {
      const int64_t at = i * side + j;
      const double x = slope(at, 1), y = slope(at, side), t = now[at] - before_[at];
      Sums& s = cells_[i * kGrid / side * kGrid + j * kGrid / side];
      s = {s.pixels + 1, s.change + std::abs(t), s.xx + x * x, s.xy + x * y,
           s.yy + y * y, s.xt + x * t,           s.yt + y * t};
    }
  }
  before_ = std::move(now);
}

// The amount is ln(0.002 + mean |t|). The direction is the (u, v) that best explains x u + y v + t = 0 (Lucas
// and Kanade, 1981), damped where the picture is flat, and compressed so that slow motion shows beside fast.
void MotionCues::append_to(std::vector<float>& row) {
  for (const Sums& s : cells_) {
    const double pixels = std::max(s.pixels, 1.0), xx = s.xx + 1e-3 * pixels, yy = s.yy + 1e-3 * pixels;
    const double determinant = xx * yy - s.xy * s.xy;
    const double u = (s.xy * s.yt - yy * s.xt) / determinant, v = (s.xy * s.xt - xx * s.yt) / determinant;
    for (const double cue : {std::log(0.002 + s.change / pixels), std::asinh(10 * u), std::asinh(10 * v)}) {
      row.push_back(static_cast<float>(cue));
    }
  }
  cells_ = {};
}

void append_colours(const Image& frame, std::vector<float>& row) {
  for (const uint8_t level : squeezed(frame, 2).rgb) row.push_back(static_cast<float>(level) / 255);
}

}  // namespace fg
