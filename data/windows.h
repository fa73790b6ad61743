// Every step of every video as a sample: the rows that end at that step, oldest first, with zeros before the
// video's start. Windows are copied out batch by batch, never for the whole data set.
#pragma once

#include <span>

#include "data/array.h"

namespace fg {

class Windows {
 public:
  Windows(std::vector<Array> videos, int64_t length);

  struct Place {
    int64_t video, step;
  };
  int64_t size() const { return starts_.back(); }
  Place place(int64_t sample) const;

  Tensor operator()(std::span<const int64_t> samples) const;  // [samples, length, width]

  // [count, width], from `offset` steps after the sample's own. And all of its window but that step.
  Tensor rows(int64_t sample, int64_t count, int64_t offset = 0) const;
  Tensor rows_before(int64_t sample) const { return rows(sample, length_ - 1, 1 - length_); }

 private:
  void read(int64_t sample, int64_t offset, int64_t count, float* to) const;
  std::vector<Array> videos_;
  std::vector<int64_t> starts_ = {0};  // each video's first sample, and the total
  int64_t length_;
};

}  // namespace fg
