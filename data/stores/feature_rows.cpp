// What is done to single rows of features: reading one from text, and their statistics.
#include "data/faults.h"
#include "data/parse.h"
#include "data/stores/features.h"

namespace fg {

std::vector<float> parse_row(const std::string& line, int64_t width) {
  std::string cells = line;
  const bool has_semicolons = line.find(';') != std::string::npos;
  if (has_semicolons) std::replace(cells.begin(), cells.end(), ',', '.');
  const bool spaced = cells.find_first_of(",;") == std::string::npos;
  if (spaced) std::replace(cells.begin(), cells.end(), '\t', ' ');
  std::vector<std::string> words = split_at(cells, spaced ? ' ' : has_semicolons ? ';' : ',');
  if (spaced) std::erase(words, "");
  if (!words.empty() && words.back().empty()) words.pop_back();
  if (std::ssize(words) != width) {
    throw InputError("it has ", counted(std::ssize(words), "value"), "; this model needs ", width);
  }
  std::vector<float> row;
  for (const std::string& word : words) {
    const double number = parse_number(word).value_or(NAN);
    if (!(std::abs(number) <= kMaxFeature)) {
      throw InputError("column ", row.size(), " is ", in_quotes(word), "; it must be a finite number below ",
                       kMaxFeature);
    }
    row.push_back(static_cast<float>(number));
  }
  return row;
}

// Welford's running update, which a large mean does not spoil.
ColumnStatistics column_statistics(const std::vector<Array>& features) {
  const int64_t width = features.at(0).cols();
  std::vector<double> mean(width), squares(width);
  std::vector<float> values(width);
  double count = 0;
  for (const Array& video : features) {
    for (int64_t row = 0; row < video.rows(); ++row) {
      if (video.look_back(row) != 0) continue;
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
