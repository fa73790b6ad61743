// Detection scores as JSON, and as a table.
#include <iomanip>

#include "train/run/progress.h"
#include "train/tasks/detection_metrics.h"

namespace fg {

Json DetectionScores::to_json() const {
  Json bounds = Json::array();
  for (size_t i = 0; i < tious.size(); ++i) bounds.push_back(or_null(intervals[i]));
  Json by_class;
  for (const auto& [label, values] : ap) append(by_class, label) = values;
  return {{"subset", subset},
          {"tiou", tious},
          {"map", map},
          {"average_map", average_map()},
          {"aedt", transformed(aedt, [](std::optional<double> delay) { return or_null(delay); })},
          {"average_aedt", or_null(average_aedt())},
          {"true_positives", true_positives},
          {"num_ground_truth", num_ground_truth},
          {"num_predictions", num_predictions},
          {"num_absent_class_predictions", num_absent_class_predictions},
          {"num_videos", num_videos},
          {"ap", by_class},
          {"average_map_interval", or_null(intervals.back())},
          {"map_intervals", bounds},
          {"interval_by", interval_by},
          {"interval_note", intervals.back() ? "" : no_interval_note(interval_by)},
          {"threshold_tiou", threshold_tiou},
          {"thresholds", thresholds}};
}

std::string DetectionScores::table(double chosen_threshold) const {
  const auto cell = [](const std::string& content) { return text(std::setw(9), content); };
  const auto percents = [&](const std::vector<double>& values) {
    std::string cells;
    for (const double value : values) cells += cell(decimals(100 * value, 2));
    return cells + cell(decimals(100 * mean_of(values), 2));
  };
  const auto seconds = [&](std::optional<double> delay) { return cell(delay ? decimals(*delay, 2) : "-"); };

  std::ostringstream out;
  out << "Subset " << in_quotes(subset) << ": " << counted(num_videos, "video") << ", "
      << counted(num_ground_truth, "segment") << ", " << counted(std::ssize(ap), "class") << ", "
      << counted(num_predictions, "detection") << "\n\n";
  for (const double threshold : tious) out << cell(text(threshold));
  out << cell("average") << "  tIoU, the overlap that a detection needs\n";
  for (const auto& [label, values] : ap) out << percents(values) << "  AP % of " << in_quotes(label) << '\n';
  out << '\n' << percents(map) << "  mAP %\n";
  for (const auto delay : aedt) out << seconds(delay);
  out << seconds(average_aedt()) << "  AEDT: seconds from an action's end to its report\n";
  if (intervals.back()) {
    out << "\nThe average mAP has a 95% interval of " << interval_text(or_null(intervals.back())) << ", by "
        << interval_by << ".\n";
  } else {
    out << '\n' << no_interval_note(interval_by) << '\n';
  }
  if (num_absent_class_predictions > 0) {
    out << "mAP leaves out " << counted(num_absent_class_predictions, "detection")
        << " of classes that the subset lacks. Below, they are false alarms.\n";
  }

  const auto number = [](const Json& value, double scale, int places) {
    return value.is_null() ? "-" : decimals(scale * value.get<double>(), places);
  };
  out << "\n    score  precision %  recall %   F1 %  false/hour  delay s  from this score up, at tIoU "
      << threshold_tiou << '\n';
  for (size_t i = 0; i < thresholds.size(); ++i) {
    const Json& row = thresholds[i];
    if (i % 4 != 1 && row["threshold"] != chosen_threshold) continue;
    out << cell(number(row["threshold"], 1, 2)) << std::setw(13) << number(row["precision"], 100, 1)
        << std::setw(10) << number(row["recall"], 100, 1) << std::setw(7) << number(row["f1"], 100, 1)
        << std::setw(12) << number(row["false_alarms_per_hour"], 1, 1) << cell(number(row["delay"], 1, 2))
        << (row["threshold"] == chosen_threshold ? "  report_threshold\n" : "\n");
  }
  return out.str();
}

}  // namespace fg
