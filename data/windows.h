// Every step of every video as a sample: the rows that end at that step, oldest first, with zeros before the
// video's start. Windows are copied out batch by batch, never for the whole data set.
#pragma once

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

 private:
  std::vector<Array> videos_;
  std::vector<int64_t> starts_ = {0};  // each video's first sample, and the total
  int64_t length_;
};

}  // namespace fg
