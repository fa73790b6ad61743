// NumPy's .npy format: a magic word, a version, a header in Python's syntax, and the raw elements.
#pragma once

#include <fstream>

#include "data/array.h"

namespace fg {

Array read_npy(const Path& path);
Array parse_npy(Bytes file);
void write_npy(const Path& path, const Tensor& x);  // in its own type

// Writes a matrix row by row, straight into `path`.
class NpyWriter {
 public:
  explicit NpyWriter(Path path);
  void add(std::span<const float> row);
  void finish();
  int64_t rows() const { return rows_; }
  int64_t width() const { return width_; }

 private:
  Path path_;
  std::ofstream out_;
  int64_t rows_ = 0, width_ = 0;
};

}  // namespace fg
