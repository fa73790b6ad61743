#include "train/tasks/model_settings.h"

namespace fg {

std::vector<Setting> ModelSettings::table() {
  std::vector<Setting> rows = own_table();
  if (tasks.size() > 1) rows.insert(rows.begin(), {"task", &task, 0, 0, tasks});
  if (std::ranges::count(tasks, kDetection) > 0) {
    rows.push_back({"report_threshold", &report_threshold, 0, 1});
    rows.push_back({"tious", &tious, 0, 1});
  }
  if (std::ranges::count(tasks, kAnticipation) > 0) {
    rows.push_back({"tau_a", &tau_a, -1e6, 1e6});
    rows.push_back({"rated_by", &rated_by, 0, 0, {"top1", "top5", "mean_top5_recall"}});
  }
  for (const Setting& row : TrainingSettings::table()) rows.push_back(row);
  return rows;
}

void ModelSettings::validate() const {
  TrainingSettings::validate();
  const std::array of_other_task = detects() ? std::array<std::string, 2>{"tau_a", "rated_by"}
                                             : std::array<std::string, 2>{"tious", "report_threshold"};
  for (const std::string& key : of_other_task) {
    if (!was_asked(key)) continue;
    throw InputError(key, " has no effect with task=", task,
                     ". Leave it out, or train with --set task=", detects() ? kAnticipation : kDetection,
                     ".");
  }
}

}  // namespace fg
