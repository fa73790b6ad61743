#include "data/windows.h"

#include <algorithm>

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
  for (auto* to = windows.mutable_data<float>(); const int64_t sample : samples) {
    read(sample, 1 - length_, length_, to);
    to += length_ * width;
  }
  return windows;
}

Tensor Windows::rows(int64_t sample, int64_t count, int64_t offset) const {
  Tensor result({count, videos_.at(0).cols()}, {});
  read(sample, offset, count, result.mutable_data<float>());
  return result;
}

void Windows::read(int64_t sample, int64_t offset, int64_t count, float* to) const {
  const auto [video, own] = place(sample);
  const Array& features = videos_.at(video);
  for (int64_t step = own + offset; step < own + offset + count; ++step, to += features.cols()) {
    if (step < 0) {
      std::fill_n(to, features.cols(), 0);
    } else {
      features.read_row(step, to);
    }
  }
}

}  // namespace fg
