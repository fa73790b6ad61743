#include "train/run/old_values.h"

namespace fg {
namespace {

struct OldValue {
  std::string kind;   // "run" stands for both models
  std::string place;  // a JSON pointer
  Json value;
};

// A new key gets a row here, with the value under which foregrad does what it did without the key.
// That need not be the key's default. A default may change, and a row never does.
std::vector<OldValue> old_values() {
  return {
      {"run", "/settings/micro_batch", 0},
      {"run", "/settings/recompute", false},
      {"run", "/settings/checkpoint_minutes", 10},
      {"run", "/settings/val_subset", "none"},
      {"run", "/settings/val_share", 0},
      {"run", "/settings/split_seed", 0},
      {"run", "/settings/fold", 0},
      {"run", "/settings/columns", "none"},
      {"run", "/settings/time_unit", "auto"},
      {"run", "/settings/label_rate", 0},
      {"run", "/settings/exclude_videos", "none"},
      {"run", "/settings/target", "action"},
      {"run", "/settings/extractor", "none"},
      {"run", "/settings/extractor_digest", "none"},
      {"run", "/settings/motion_cues", true},
      {"run", "/settings/folder_rate", 0},
      {"run", "/settings/window_seconds", 0},

      {"hat", "/settings/choose_osn_threshold", false},
      {"hat", "/settings/stretch_rows", true},

      {"sgear", "/settings/accumulation", 1},
      {"sgear", "/settings/cache_mb", 0},
      {"sgear", "/settings/motion", 0},
      {"sgear", "/settings/stretch_rows", false},

      {"extractor", "/motion_cues", true},
      {"extractor", "/extractor_digest", "none"},
  };
}

}  // namespace

Json with_old_values(const std::string& kind, Json stored) {
  for (const OldValue& row : old_values()) {
    const bool applies = row.kind == kind || (row.kind == "run" && kind != "extractor");
    const Json::json_pointer place(row.place);
    if (!applies || stored.contains(place)) continue;
    const Json::json_pointer parent = place.parent_pointer();
    if (stored.contains(parent) && stored.at(parent).is_object()) stored[place] = row.value;
  }
  return stored;
}

}  // namespace fg
