#include "data/features.h"

#include <cmath>

#include "data/faults.h"
#include "data/npy.h"

namespace fg {
namespace {

Array open_matrix(const Path& file) {
  Array array = read_npy(file);
  const Shape stored = array.shape();
  for (int axis = stored.rank() - 1; axis >= 0 && array.shape().rank() > 2; --axis) {
    if (stored[axis] == 1) array = array.without(axis);
  }
  if (array.shape().rank() != 2 || stored.numel() == 0) {
    throw InputError(file.string(), " has the shape ", stored,
                     "; features must be [steps, width], with at least one step");
  }
  return array;
}

// The size that most files have on this axis, and how many have it.
std::pair<int64_t, size_t> commonest_size(const std::vector<Array>& arrays, int axis) {
  std::map<int64_t, size_t> counts;
  for (const Array& array : arrays) ++counts[array.shape()[axis]];
  return *std::max_element(counts.begin(), counts.end(), [](auto a, auto b) { return a.second < b.second; });
}

// Files that all have one shape could lie either way, and are taken as [steps, width].
bool width_comes_first(const std::vector<Array>& arrays, int64_t expected_width) {
  const auto [rows, with_those_rows] = commonest_size(arrays, 0);
  const auto [cols, with_those_cols] = commonest_size(arrays, 1);
  if (rows == expected_width || cols == expected_width) return cols != expected_width;
  return with_those_rows > with_those_cols && with_those_rows == arrays.size();
}

void require_finite(const Array& features, const Path& file) {
  std::vector<float> values(features.cols());
  for (int64_t row = 0; row < features.rows(); ++row) {
    features.read_row(row, values.data());
    const auto bad =
        std::find_if(values.begin(), values.end(), [](float x) { return !(std::abs(x) <= kMaxFeature); });
    if (bad == values.end()) continue;
    throw InputError(file.string(), ": row ", row, ", column ", bad - values.begin(), " is ",
                     std::isnan(*bad) ? "NaN" : text(*bad), "; features must be finite and below ",
                     kMaxFeature, ". Extract this video again.");
  }
}

}  // namespace

std::vector<Array> open_features(const Path& folder, const std::vector<Video>& videos,
                                 int64_t expected_width) {
  std::error_code error;
  if (!std::filesystem::is_directory(folder, error)) {
    throw InputError(folder.string(),
                     " is not a folder. Features are a folder with a file <video>.npy for each video.");
  }
  Faults faults;
  std::vector<std::string> missing;
  std::vector<Array> arrays;
  std::vector<Path> files;
  for (const Video& video : videos) {
    const Path file = folder / Path(video.name + ".npy").relative_path();
    if (!std::filesystem::exists(file, error)) {
      missing.push_back(in_quotes(video.name + ".npy"));
      continue;
    }
    faults.attempt([&] {
      arrays.push_back(open_matrix(file));
      files.push_back(file);
    });
  }
  if (!missing.empty()) {
    faults.add(folder.string(), " has no features for ", missing.size(), " of ",
               counted(std::ssize(videos), "video"),
               ". Add these files, or take the videos out of the annotations: ", some_of(missing, 100));
  }

  if (!arrays.empty()) {
    if (width_comes_first(arrays, expected_width)) {
      warn(text(folder.string(),
                ": reading the files as [width, steps], since their first axis is the width"));
      for (Array& array : arrays) array = array.transposed();
    }
    const int64_t width = commonest_size(arrays, 1).first;
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (arrays[i].cols() != width) {
        faults.add(files[i].string(), " has the shape ", arrays[i].shape(), ", where the other features are ",
                   width, " wide");
      }
      faults.attempt([&] { require_finite(arrays[i], files[i]); });
    }
  }
  faults.throw_if_any();
  return arrays;
}

// Welford's running update, which a large mean does not spoil.
ColumnStatistics column_statistics(const std::vector<Array>& features) {
  const int64_t width = features.at(0).cols();
  std::vector<double> mean(width), squares(width);
  std::vector<float> values(width);
  double count = 0;
  for (const Array& video : features) {
    for (int64_t row = 0; row < video.rows(); ++row) {
      video.read_row(row, values.data());
      const double share = 1 / ++count;
      for (int64_t j = 0; j < width; ++j) {
        const double offset = values[j] - mean[j];
        mean[j] += offset * share;
        squares[j] += offset * (values[j] - mean[j]);
      }
    }
  }
  for (double& total : squares) total = std::sqrt(total / count);
  std::vector<double> sorted = squares;
  std::erase(sorted, 0.0);
  std::sort(sorted.begin(), sorted.end());
  for (double& deviation : squares) {
    deviation = std::max(deviation, sorted.empty() ? 1 : sorted[sorted.size() / 2] / 10);
  }
  return {from_values({width}, mean), from_values({width}, squares)};
}

}  // namespace fg
