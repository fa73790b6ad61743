#include "data/stores/counters.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fg {
namespace {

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

// Frame numbers with a few gaps have one step nearly everywhere.
bool has_one_step(const std::vector<double>& values) {
  std::vector<double> steps;
  for (size_t i = 1; i < values.size(); ++i) steps.push_back(values[i] - values[i - 1]);
  std::sort(steps.begin(), steps.end());
  const size_t tail = steps.size() / 10;
  return steps[steps.size() - 1 - tail] <= 1.01 * steps[tail];
}

// A clock that is rounded or jitters stays near a line. A sum of real measurements wanders off.
bool follows_a_line(const std::vector<double>& values) {
  const double step = (values.back() - values[0]) / static_cast<double>(values.size() - 1);
  const bool are_whole = std::ranges::all_of(values, [](double x) { return x == std::round(x); });
  const double slack = std::max(step / 2, are_whole ? 1.0 : 0.0);
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::abs(values[i] - values[0] - step * static_cast<double>(i)) > slack) return false;
  }
  return true;
}

bool rises_evenly(const Array& video, int64_t column) {
  if (video.rows() < 3) return true;
  std::vector<float> whole(video.cols());
  std::vector<double> values;
  for (int64_t row = 0; row < video.rows(); ++row) {
    video.read_row(row, whole.data());
    values.push_back(whole[column]);
  }
  return has_one_step(values) || follows_a_line(values);
}

}  // namespace

std::vector<int64_t> counting_columns(const std::vector<Array>& videos) {
  std::vector<int64_t> columns = rising_columns(videos);
  for (const Array& video : videos) {
    std::erase_if(columns, [&](int64_t column) { return !rises_evenly(video, column); });
  }
  return columns;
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
