#pragma once

#include "engine/tensor.h"

namespace fg {

// The constant [rows, cols] whose element [i, j] is entry(i, j): a mask, a table of positions, and the like.
template <class Entry>
Tensor table_of(int64_t rows, int64_t cols, Options options, const Entry& entry) {
  std::vector<double> values(rows * cols);
  for (int64_t i = 0; i < rows * cols; ++i) values[i] = static_cast<double>(entry(i / cols, i % cols));
  return from_values({rows, cols}, values, options);
}

}  // namespace fg
