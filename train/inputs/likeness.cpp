#include "train/inputs/likeness.h"

#include <cmath>

namespace fg {
namespace {

constexpr int64_t kStretchRows = 256, kFewestRows = 16;

// One wild column must not decide.
constexpr double kLargestSquare = 25;

}  // namespace

TensorMap Likeness::measure(std::span<const Array> features) {
  if (features.empty() || std::ranges::any_of(features, &Array::may_lack_rows)) return {};
  const int64_t width = features[0].cols();

  // Welford's running mean, and sum of squared differences.
  std::vector<double> mean(width), squares(width);
  double count = 0;
  for (const Array& rows : features) {
    for (int64_t i = 0; i < rows.rows(); ++i) {
      const std::vector<float> row = rows.row(i);
      count += 1;
      for (int64_t j = 0; j < width; ++j) {
        const double difference = row[j] - mean[j];
        mean[j] += difference / count;
        squares[j] += difference * (row[j] - mean[j]);
      }
    }
  }
  const auto deviation = transformed(squares, [&](double sum) { return std::sqrt(sum / count); });
  TensorMap usual = {{"usual_mean", from_values({width}, mean)},
                     {"usual_deviation", from_values({width}, deviation)}};

  Likeness likeness;
  likeness.mean_ = usual["usual_mean"].values();
  likeness.deviation_ = usual["usual_deviation"].values();
  const auto distances =
      transformed(features, [&](const Array& rows) { return likeness.worst_distance(rows); });
  usual["usual_limit"] = full({1}, 2 * std::max(percentile(distances, 90), 1.0));
  return usual;
}

Likeness::Likeness(const RunFolder& run, int64_t width) {
  if (!fs::exists(run.inputs())) return;
  const Safetensors file = read_safetensors(run.inputs());
  if (!file.arrays.contains("usual_limit")) return;
  const TensorMap usual = {{"mean", zeros({width})}, {"deviation", zeros({width})}, {"limit", zeros({1})}};
  load_state(file, "usual_", usual);
  mean_ = usual.at("mean").values();
  deviation_ = usual.at("deviation").values();
  limit_ = usual.at("limit").item();
}

void Likeness::add(std::span<const float> row) {
  for (size_t j = 0; j < mean_.size(); ++j) {
    if (row[j] == mean_[j]) continue;  // as in a column that was constant, where z would be 0 / 0
    const double z = (row[j] - mean_[j]) / deviation_[j];
    sum_ += std::min(z * z, kLargestSquare) / static_cast<double>(mean_.size());
  }
  if (++rows_ % kStretchRows != 0) return;
  worst_ = std::max(worst_, sum_ / kStretchRows);
  sum_ = 0;
}

// An input that is shorter than a stretch counts as one.
void Likeness::finish() {
  if (rows_ >= kFewestRows && rows_ < kStretchRows) worst_ = sum_ / static_cast<double>(rows_);
}

double Likeness::worst_distance(const Array& rows) const {
  if (mean_.empty() || rows.may_lack_rows()) return 0;
  Likeness input = *this;
  for (int64_t i = 0; i < rows.rows(); ++i) input.add(rows.row(i));
  input.finish();
  return input.worst_;
}

void warn_of_unlike_features(const std::string& inputs) {
  warn("the features of ", inputs,
       " are unlike those of training, so the answers may be poor. If the picture is framed in another way, "
       "--set crop=x,y,width,height picks the region. Otherwise train with some footage of this kind.");
}

}  // namespace fg
