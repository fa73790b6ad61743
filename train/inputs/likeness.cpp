#include "train/inputs/likeness.h"

#include <cmath>

namespace fg {
namespace {

constexpr int64_t kStretchRows = 256, kFewestRows = 16;
constexpr double kLargestZ = 5;          // so that one wild column does not decide
constexpr double kLeastVariation = 0.2;  // a few training videos understate how much videos differ

Tensor as_vector(const std::vector<double>& values) { return from_values({std::ssize(values)}, values); }

double z_of(double x, double mean, double deviation) {
  if (x == mean) return 0;  // as in a column that was constant, where z would be 0 / 0
  return std::clamp((x - mean) / deviation, -kLargestZ, kLargestZ);
}

}  // namespace

void Likeness::Moments::add(const std::vector<double>& x) {
  mean.resize(x.size());
  squares.resize(x.size());
  count += 1;
  for (size_t j = 0; j < x.size(); ++j) {
    const double difference = x[j] - mean[j];
    mean[j] += difference / count;
    squares[j] += difference * (x[j] - mean[j]);
  }
}

std::vector<double> Likeness::Moments::deviation(double least) const {
  return transformed(squares, [&](double sum) { return std::sqrt(sum / count + least * least); });
}

TensorMap Likeness::measure(std::span<const Array> features) {
  if (features.empty() || std::ranges::any_of(features, &Array::may_lack_rows)) return {};
  Moments all_rows;
  for (const Array& rows : features) {
    for (int64_t i = 0; i < rows.rows(); ++i) {
      const std::vector<float> row = rows.row(i);
      all_rows.add({row.begin(), row.end()});
    }
  }
  Likeness likeness;
  likeness.mean_ = as_vector(all_rows.mean).values();
  likeness.deviation_ = as_vector(all_rows.deviation()).values();

  Moments summaries;
  double rows_in_stretches = 0;
  for (const Array& rows : features) {
    const int64_t length = std::min(rows.rows(), kStretchRows);
    for (int64_t first = 0; length > 0 && first + length <= rows.rows(); first += length) {
      Moments stretch;
      for (int64_t i = first; i < first + length; ++i) stretch.add(likeness.standardized(rows.row(i)));
      summaries.add(summary_of(stretch));
      rows_in_stretches += stretch.count;
    }
  }
  TensorMap usual = {{"usual_mean", as_vector(likeness.mean_)},
                     {"usual_deviation", as_vector(likeness.deviation_)},
                     {"usual_summary_mean", as_vector(summaries.mean)},
                     {"usual_summary_deviation", as_vector(summaries.deviation(kLeastVariation))},
                     {"usual_rows", full({1}, rows_in_stretches / summaries.count)},
                     {"usual_limit", zeros({1})}};

  likeness = Likeness(usual);
  const auto distances =
      transformed(features, [&](const Array& rows) { return likeness.worst_distance(rows); });
  usual["usual_limit"] = full({1}, 3 * std::max(percentile(distances, 90), 1.0));
  return usual;
}

Likeness::Likeness(const TensorMap& usual)
    : mean_(usual.at("usual_mean").values()),
      deviation_(usual.at("usual_deviation").values()),
      summary_mean_(usual.at("usual_summary_mean").values()),
      summary_deviation_(usual.at("usual_summary_deviation").values()),
      usual_rows_(usual.at("usual_rows").item()),
      limit_(usual.at("usual_limit").item()) {}

Likeness::Likeness(const RunFolder& run, int64_t width) {
  if (!fs::exists(run.inputs())) return;
  const Safetensors file = read_safetensors(run.inputs());
  if (!file.arrays.contains("usual_limit")) return;
  const TensorMap usual = {{"usual_mean", zeros({width})},
                           {"usual_deviation", zeros({width})},
                           {"usual_summary_mean", zeros({2 * width})},
                           {"usual_summary_deviation", zeros({2 * width})},
                           {"usual_rows", zeros({1})},
                           {"usual_limit", zeros({1})}};
  TensorMap stored = file.group();
  std::erase_if(stored, [](const auto& entry) { return !entry.first.starts_with("usual_"); });
  load_state(stored, usual, file.path);
  *this = Likeness(usual);
}

std::vector<double> Likeness::standardized(std::span<const float> row) const {
  std::vector<double> z(mean_.size());
  for (size_t j = 0; j < z.size(); ++j) z[j] = z_of(row[j], mean_[j], deviation_[j]);
  return z;
}

std::vector<double> Likeness::summary_of(const Moments& stretch) {
  std::vector<double> summary = stretch.mean;
  for (const double spread : stretch.deviation()) summary.push_back(std::log(spread + 0.1));
  return summary;
}

void Likeness::add(std::span<const float> row) {
  if (mean_.empty()) return;
  stretch_.add(standardized(row));
  if (stretch_.count == kStretchRows) end_stretch();
}

// An input that is shorter than a stretch counts as one.
void Likeness::finish() {
  if (!has_judged_ && stretch_.count >= kFewestRows) end_stretch();
}

// A stretch that is shorter than those of training strays further by chance, so it counts less.
void Likeness::end_stretch() {
  const std::vector<double> summary = summary_of(stretch_);
  double total = 0;
  for (size_t j = 0; j < summary.size(); ++j) {
    total += std::pow(z_of(summary[j], summary_mean_[j], summary_deviation_[j]), 2);
  }
  const double trust = std::sqrt(std::min(stretch_.count / usual_rows_, 1.0));
  worst_ = std::max(worst_, trust * total / static_cast<double>(summary.size()));
  has_judged_ = true;
  stretch_ = {};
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
