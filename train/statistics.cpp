#include "train/statistics.h"

#include <numeric>

#include "engine/random.h"
#include "train/progress.h"

namespace fg {

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values.empty() ? 0 : values[values.size() / 2];
}

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

std::vector<Json> bootstrap_intervals(
    int64_t groups, size_t count,
    const std::function<std::vector<double>(const std::vector<double>&)>& scores) {
  constexpr int kResamples = 400;
  const RandomScope scope(0);
  std::vector<std::vector<double>> samples(count);
  for (int i = 0; i < kResamples && groups > 1; ++i) {
    std::vector<double> times_drawn(groups);
    for (const double draw : uniform({groups}, 0, static_cast<double>(groups)).values()) {
      times_drawn[std::min(static_cast<int64_t>(draw), groups - 1)] += 1;
    }
    for (size_t k = 0; const double score : scores(times_drawn)) samples[k++].push_back(score);
  }
  std::vector<Json> intervals;
  for (std::vector<double>& sample : samples) {
    std::erase_if(sample, [](double score) { return std::isnan(score); });
    std::sort(sample.begin(), sample.end());
    intervals.push_back(sample.empty() ? Json()
                                       : Json::array({sample[sample.size() / 40],
                                                      sample[sample.size() - 1 - sample.size() / 40]}));
  }
  return intervals;
}

std::string interval_text(const Json& interval) {
  return text(decimals(100 * interval[0].get<double>(), 1), "% to ",
              decimals(100 * interval[1].get<double>(), 1), '%');
}

}  // namespace fg
