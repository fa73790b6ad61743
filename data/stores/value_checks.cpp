#include "data/stores/value_checks.h"

#include "data/faults.h"
#include "data/stores/features.h"

namespace fg {
namespace {

// 0 if there are none.
double middle_of(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

// Of the values in a usual row that are not 0.
struct Magnitudes {
  double typical, largest;
};

Magnitudes magnitudes_of(const Array& features) {
  constexpr int64_t kRows = 32;
  std::vector<double> typical, largest;
  std::vector<float> values(features.cols());
  for (int64_t row = 0; row < features.rows(); row += 1 + features.rows() / kRows) {
    if (features.look_back(row) < 0) continue;
    features.read_row(row, values.data());
    std::vector<double> sizes;
    for (const float value : values) {
      if (value != 0) sizes.push_back(std::abs(value));
    }
    if (sizes.empty()) continue;
    typical.push_back(middle_of(sizes));
    largest.push_back(*std::max_element(sizes.begin(), sizes.end()));
  }
  return {middle_of(typical), middle_of(largest)};
}

}  // namespace

void require_finite(const Array& features, const std::string& place) {
  if (features.may_lack_rows()) return;  // a database checks rows as they are read
  std::vector<float> values(features.cols());
  for (int64_t row = 0; row < features.rows(); ++row) {
    features.read_row(row, values.data());
    const auto bad = std::find_if_not(values.begin(), values.end(), is_feature);
    if (bad == values.end()) continue;
    throw InputError(place, ": row ", row, ", column ", bad - values.begin(), " is ",
                     std::isnan(*bad) ? "NaN" : text(*bad), "; features must be finite and below ",
                     kMaxFeature, ". Extract this video again.");
  }
}

void require_change(const Array& features, const Video& video, const std::string& place) {
  constexpr int64_t kLeastRows = 8;
  if (video.segments.empty() || features.rows() < kLeastRows) return;
  std::vector<float> last(features.cols()), values(features.cols());
  features.read_row(features.rows() - 1, last.data());
  for (int64_t row = 0; row < features.rows(); ++row) {
    if (features.look_back(row) < 0) return;
    features.read_row(row, values.data());
    if (values != last) return;
  }
  const bool is_blank = std::all_of(last.begin(), last.end(), [](float value) { return value == 0; });
  const bool is_one_action = video.segments.size() == 1 && video.segments[0].start <= 0;
  if (is_one_action && !is_blank) return;
  throw InputError(place, ": the features are constant, since all ", features.rows(), " rows are ",
                   is_blank ? "zeros" : "the same",
                   ". Extract this video again, or leave it out with --set exclude_videos=", video.name);
}

void require_same_units(const std::vector<Array>& features, const std::vector<std::string>& places) {
  constexpr double kMostRatio = 100;
  if (features.size() < 3) return;
  std::vector<double> typical, largest;
  for (const Array& video : features) {
    const Magnitudes magnitudes = magnitudes_of(video);
    typical.push_back(magnitudes.typical);
    largest.push_back(magnitudes.largest);
  }
  const double usual_typical = middle_of(typical), usual_largest = middle_of(largest);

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

}  // namespace fg
