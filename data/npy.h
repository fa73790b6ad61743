// NumPy's .npy format: a magic word, a version, a header in Python's syntax, and the raw elements.
#pragma once

#include <fstream>
#include <span>

#include "data/files.h"

namespace fg {

// An array whose `type` is not a plain number, as "<f4" is, comes back unreadable.
Array parse_npy(Bytes file);
Array numpy_array(Bytes elements, const std::string& type, const Shape& shape, bool column_major);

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
