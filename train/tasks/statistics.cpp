#include "train/tasks/statistics.h"

#include <numeric>

#include "train/run/progress.h"

namespace fg {

double median_length(const std::vector<Video>& videos) {
  std::vector<double> lengths;
  for (const Video& video : videos) {
    for (const Segment& segment : video.segments) lengths.push_back(segment.end - segment.start);
  }
  return median(lengths);
}

double median_gap(const std::vector<Video>& videos) {
  std::vector<double> gaps;
  for (const Video& video : videos) {
    std::set<double> distinct;
    for (const Segment& segment : video.segments) distinct.insert(segment.start);
    const std::vector<double> starts(distinct.begin(), distinct.end());
    for (size_t i = 1; i < starts.size(); ++i) gaps.push_back(starts[i] - starts[i - 1]);
  }
  return gaps.empty() ? median_length(videos) : median(gaps);
}

double share_of_a_class(const std::vector<Video>& videos, int64_t classes) {
  double in_actions = 0, in_all = 0;
  for (const Video& video : videos) {
    for (const Segment& segment : video.segments) in_actions += std::max(segment.end - segment.start, 0.0);
    in_all += video.duration.value();
  }
  return in_actions / in_all / static_cast<double>(classes);
}

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double squared_deviations(const std::vector<double>& values) {
  const double mean = mean_of(values);
  double sum = 0;
  for (const double value : values) sum += (value - mean) * (value - mean);
  return sum;
}

Json or_null(const std::optional<Interval>& interval) {
  return interval ? Json::array({interval->low, interval->high}) : Json();
}

std::string interval_text(const Json& interval) {
  return text(decimals(100 * interval[0].get<double>(), 1), "% to ",
              decimals(100 * interval[1].get<double>(), 1), '%');
}

std::string no_interval_note(const std::string& by) {
  return text("No interval is given: all that was scored is in one ", by, ", which cannot show how much ", by,
              "s differ. Test on two or more.");
}

}  // namespace fg
