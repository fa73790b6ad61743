#include "data/windows.h"

namespace fg {

Windows::Windows(std::vector<Array> videos, int64_t length) : videos_(std::move(videos)), length_(length) {
  for (const Array& video : videos_) starts_.push_back(starts_.back() + video.rows());
}

Windows::Place Windows::place(int64_t sample) const {
  const int64_t video = std::upper_bound(starts_.begin(), starts_.end(), sample) - starts_.begin() - 1;
  return {video, sample - starts_[video]};
}

Tensor Windows::operator()(std::span<const int64_t> samples) const {
  const int64_t width = videos_.at(0).cols();
  Tensor windows({std::ssize(samples), length_, width}, {});
  auto* row = windows.mutable_data<float>();
  for (const int64_t sample : samples) {
    const auto [video, last] = place(sample);
    for (int64_t step = last - length_ + 1; step <= last; ++step, row += width) {
      if (step < 0) {
        std::fill_n(row, width, 0);
      } else {
        videos_.at(video).read_row(step, row);
      }
    }
  }
  return windows;
}

}  // namespace fg
