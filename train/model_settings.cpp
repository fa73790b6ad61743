#include "train/model_settings.h"

#include <algorithm>

namespace fg {

std::vector<Setting> TrainingSettings::table() {
  constexpr double kCount = 1 << 20;
  const std::vector<Setting> of_all = {
      {"batch_size", &loop.batch_size, 1, kCount},
      {"micro_batch", &loop.micro_batch, 0, kCount},
      {"recompute", &loop.recompute},
      {"epochs", &loop.epochs, 1, kCount},
      {"seed", &loop.seed, 0, 1e15},
      {"checkpoint_minutes", &loop.checkpoint_minutes, 0, 1e9},
      {"keep_epoch", &keep_epoch, 0, 0, {"last", "best_val", "best_test"}},
      {"rehearse", &rehearse},
      {"train_subset", &train_subset},
      {"val_subset", &val_subset},
      {"test_subset", &test_subset},
      {"val_share", &val_share, 0, 0.9},
      {"test_share", &test_share, 0.01, 0.9},
      {"split_seed", &split_seed, 0, 1e15},
      {"trial", &trial},
      {"baseline", &baseline},
      {"fold", &labels.fold, 0, 1000},
      {"columns", &labels.columns},
      {"time_unit", &labels.time_unit, 0, 0, {"auto", "s", "ms", "min", "frames_from_0", "frames_from_1"}},
      {"label_rate", &labels.label_rate, 0, 1e6},
      {"where", &labels.where},
      {"point_seconds", &labels.point_seconds, 0, 3600},
      {"ignore_labels", &labels.ignore_labels},
      {"exclude_videos", &labels.exclude_videos},
      {"target", &labels.target, 0, 0, {"action", "verb", "noun"}},
      {"step_seconds", &step_seconds, 0, 1e9},
      {"window_seconds", &window_seconds, 0, 3600},
      {"stretch_rows", &stretch_rows},
      {"crop_axis", &crop_axis, 0, 0, {"none", "0", "1", "2"}},
      {"extractor", &extractor},
      {"extractor_digest", &extractor_digest},
      {"image_size", &image_size_, 0, 4096},
      {"motion_cues", &motion_cues},
      {"frame_size", &frame_size},
      {"crop", &crop},
      {"flip", &flip},
      {"folder_rate", &folder_rate, 0, 1e6},
  };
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
  for (const Setting& row : of_all) {
    const bool is_own = std::ranges::count(rows, row.key, &Setting::key) > 0;
    if (!is_own) rows.push_back(row);
  }
  return rows;
}

void TrainingSettings::validate() const {
  const Json values = to_json(), standard = TrainingSettings({kDetection, kAnticipation}).to_json();
  for (const char* key :
       detects() ? std::vector{"tau_a", "rated_by"} : std::vector{"tious", "report_threshold", "rehearse"}) {
    if (!was_asked(key) && values.value(key, standard[key]) == standard[key]) continue;
    throw InputError(key, " has no effect with task=", task,
                     ". Leave it out, or train with --set task=", detects() ? kAnticipation : kDetection,
                     ".");
  }
  if (keep_epoch == "best_test" && test_subset == "none") {
    throw InputError("keep_epoch=best_test needs a test_subset");
  }
  if (keep_epoch == "best_val" && val_subset == "none") {
    throw InputError("keep_epoch=best_val needs val_subset=NAME or val_share=0.2");
  }
}

double TrainingSettings::threshold_of(const std::string& label) const {
  const Json& own = field(field(thresholds, "by_class"), label);
  return own.is_number() ? own.get<double>() : report_threshold;
}

std::vector<std::string> label_keys() {
  return {"test_subset",   "fold",           "columns", "time_unit", "label_rate",
          "ignore_labels", "exclude_videos", "target",  "where",     "point_seconds"};
}

}  // namespace fg
