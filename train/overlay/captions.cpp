#include <algorithm>

#include "train/model.h"
#include "train/overlay/overlay.h"
#include "train/run/progress.h"

namespace fg {

std::vector<Caption> captions_of(const Json& records, Model& model, double duration) {
  const TrainingSettings& settings = model.settings();
  std::vector<Caption> captions;
  const auto add = [&](double start, double end, const std::string& label, double score) {
    start = std::max(start, 0.0);
    end = std::min(end, duration);
    if (start >= end) return;
    const std::string before = settings.detects() ? "" : text("in ", settings.tau_a, " s: ");
    const std::string after = settings.detects() ? decimals(score, 2) : decimals(100 * score, 0) + '%';
    captions.push_back({{start, end, label}, score, before, ' ' + after});
  };
  for (size_t i = 0; i < records.size(); ++i) {
    const Json& record = records[i];
    if (!settings.detects()) {
      const double until = i + 1 < records.size() ? records[i + 1]["time"].get<double>() : duration;
      add(record["time"], until, record["labels"][0], record["scores"][0]);
    } else if (record["score"].get<double>() >= settings.threshold_of(record["label"])) {
      add(record["segment"][0], record["segment"][1], record["label"], record["score"]);
    }
  }
  return captions;
}

}  // namespace fg
