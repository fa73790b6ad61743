#include "data/stores/counters.h"

#include <algorithm>
#include <numeric>

namespace fg {

std::vector<int64_t> rising_columns(const std::vector<Array>& videos) {
  const int64_t width = videos.at(0).cols();
  std::vector<int64_t> rising(width);
  std::iota(rising.begin(), rising.end(), 0);
  std::vector<float> before(width), now(width);
  for (const Array& video : videos) {
    for (int64_t row = 0; row < video.rows() && !rising.empty(); ++row) {
      video.read_row(row, now.data());
      if (row > 0) std::erase_if(rising, [&](int64_t column) { return now[column] <= before[column]; });
      std::swap(before, now);
    }
  }
  return rising;
}

Array without_columns(const Array& matrix, const std::vector<int64_t>& columns) {
  const auto read = [matrix, columns](int64_t row, float* to) {
    std::vector<float> whole(matrix.cols());
    matrix.read_row(row, whole.data());
    for (int64_t column = 0; column < matrix.cols(); ++column) {
      if (!std::binary_search(columns.begin(), columns.end(), column)) *to++ = whole[column];
    }
  };
  return {matrix.rows(), matrix.cols() - std::ssize(columns), read};
}

}  // namespace fg
