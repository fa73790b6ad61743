#include "train/run/run_folder.h"

#include "train/model_table.h"

namespace fg {
namespace {

Json old_settings_of_every_model() {
  return {
      {"micro_batch", 0},
      {"recompute", false},
      {"checkpoint_minutes", 10},
      {"val_subset", "none"},
      {"val_share", 0},
      {"split_seed", 0},
      {"fold", 0},
      {"columns", "none"},
      {"time_unit", "auto"},
      {"label_rate", 0},
      {"exclude_videos", "none"},
      {"target", "action"},
      {"extractor", "none"},
      {"extractor_digest", "none"},
      {"motion_cues", true},
      {"folder_rate", 0},
      {"window_seconds", 0},
  };
}

void add_missing(const Json& values, Json& object) {
  if (!object.is_object()) return;
  for (const auto& [key, value] : values.items()) object.emplace(key, Json(value));
}

}  // namespace

Json with_old_values(const std::string& kind, Json stored) {
  if (kind == "extractor") {
    add_missing({{"motion_cues", true}, {"extractor_digest", "none"}}, stored);
  } else if (stored.contains("settings")) {
    add_missing(old_settings_of_every_model(), stored["settings"]);
    add_missing(model_named(kind).old_settings, stored["settings"]);
  }
  return stored;
}

}  // namespace fg
