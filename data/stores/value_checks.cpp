// Values that cannot be a video's features.
#include <algorithm>
#include <numeric>

#include "data/faults.h"
#include "data/stores/feature_index.h"
#include "data/stores/features.h"

namespace fg {
namespace {

std::vector<int64_t> rising_columns(const std::vector<Array>& videos) {
  const int64_t width = videos.at(0).cols();
  std::vector<int64_t> rising(width);
  std::iota(rising.begin(), rising.end(), 0);
  for (const Array& video : videos) {
    for (int64_t row = 1; row < video.rows() && !rising.empty(); ++row) {
      const std::vector<float> before = video.row(row - 1), now = video.row(row);
      std::erase_if(rising, [&](int64_t column) { return now[column] <= before[column]; });
    }
  }
  return rising;
}

// Frame numbers with a few gaps have one step nearly everywhere.
bool has_one_step(const std::vector<double>& values) {
  std::vector<double> steps;
  for (size_t i = 1; i < values.size(); ++i) steps.push_back(values[i] - values[i - 1]);
  std::ranges::sort(steps);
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
  std::vector<double> values;
  for (int64_t row = 0; row < video.rows(); ++row) values.push_back(video.row(row)[column]);
  return has_one_step(values) || follows_a_line(values);
}

// Of the values in a usual row that are not 0.
struct Magnitudes {
  double typical, largest;
};

Magnitudes magnitudes_of(const Array& features) {
  constexpr int64_t kRows = 32;
  std::vector<double> typical, largest;
  for (int64_t row = 0; row < features.rows(); row += 1 + features.rows() / kRows) {
    if (features.look_back(row) < 0) continue;
    std::vector<double> sizes;
    for (const float value : features.row(row)) {
      if (value != 0) sizes.push_back(std::abs(value));
    }
    if (sizes.empty()) continue;
    typical.push_back(median(sizes));
    largest.push_back(*std::ranges::max_element(sizes));
  }
  return {median(typical), median(largest)};
}

}  // namespace

void require_finite(const Array& features, const std::string& place) {
  if (features.may_lack_rows()) return;  // a database checks rows as they are read
  for (int64_t row = 0; row < features.rows(); ++row) {
    const std::vector<float> values = features.row(row);
    const auto bad = std::ranges::find_if_not(values, is_feature);
    if (bad == values.end()) continue;
    throw InputError(place, ": row ", row, ", column ", bad - values.begin(), " is ",
                     std::isnan(*bad) ? "NaN" : text(*bad), "; features must be finite and below ",
                     kMaxFeature, ". Extract this video again.");
  }
}

void require_change(const Array& features, const Video& video, const std::string& place) {
  constexpr int64_t kLeastRows = 8;
  if (video.segments.empty() || features.rows() < kLeastRows) return;
  const std::vector<float> last = features.row(features.rows() - 1);
  for (int64_t row = 0; row < features.rows(); ++row) {
    if (features.look_back(row) < 0 || features.row(row) != last) return;
  }
  const bool is_blank = std::ranges::count(last, 0) == features.cols();
  const bool is_one_action = video.segments.size() == 1 && video.segments[0].start <= 0;
  if (is_one_action && !is_blank) return;
  throw InputError(place, ": the features are constant, since all ", features.rows(), " rows are ",
                   is_blank ? "zeros" : "the same",
                   ". Extract this video again, or leave it out with --set exclude_videos=", video.name);
}

void require_same_units(const std::vector<Array>& features, const std::vector<std::string>& places) {
  constexpr double kMostRatio = 100;
  if (features.size() < 3) return;
  const std::vector<Magnitudes> magnitudes = transformed(features, magnitudes_of);
  const std::vector<double> typical = transformed(magnitudes, &Magnitudes::typical);
  const std::vector<double> largest = transformed(magnitudes, &Magnitudes::largest);
  const double usual_typical = median(typical), usual_largest = median(largest);

  // One column of -9999 moves only the largest value, and a confident softmax only the typical one.
  Faults faults;
  for (size_t i = 0; i < features.size() && usual_typical > 0; ++i) {
    const auto [lesser, greater] = std::minmax({typical[i] / usual_typical, largest[i] / usual_largest});
    if (lesser < kMostRatio && (greater > 1 / kMostRatio || greater == 0)) continue;
    faults.add(places[i], " has values of about ", typical[i], ", and the other videos of about ",
               usual_typical, ". Extract it in the same units, or leave it out with --set exclude_videos.");
  }
  faults.throw_if_any();
}

std::vector<int64_t> counting_columns(const std::vector<Array>& videos) {
  std::vector<int64_t> columns = rising_columns(videos);
  for (const Array& video : videos) {
    std::erase_if(columns, [&](int64_t column) { return !rises_evenly(video, column); });
  }
  return columns;
}

Array without_columns(const Array& matrix, const std::vector<int64_t>& columns) {
  const auto read = [matrix, columns](int64_t row, float* to) {
    const std::vector<float> whole = matrix.row(row);
    for (int64_t column = 0; column < matrix.cols(); ++column) {
      if (!std::ranges::binary_search(columns, column)) *to++ = whole[column];
    }
  };
  return {matrix.rows(), matrix.cols() - std::ssize(columns), read};
}

}  // namespace fg
