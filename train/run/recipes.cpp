#include "train/run/recipes.h"

#include "data/faults.h"
#include "data/json.h"
#include "data/parse.h"
#include "train/run/run_paths.h"

namespace fg {

// HAT's authors published settings for EGTEA only. For the others, what the paper leaves out is inferred from
// OAT's code, from the features' publishers, from a fork of the authors' code, or from EGTEA.
// S-GEAR's published them for EPIC-100.
// Its other recipes come from working files in their repository's history.
const std::vector<Recipe>& recipes() {
  const std::string vit384 = "backbone=timm/vit_base_patch16_384.orig_in21k_ft_in1k",
                    vit224 = "backbone=google/vit-base-patch16-224-in21k";
  static const std::vector<Recipe> all = {
      {"hat",
       "egtea",
       "EGTEA Gaze+, 22 verbs, I3D features. Published average mAP over four folds: 21.5%.",
       {"num_classes=22", "feat_dim=2048", "step_seconds=0.5", "stretch_rows=true"},
       {}},
      {"hat",
       "epic",
       "EPIC-Kitchens-100, 97 verbs, SlowFast features. Published average mAP: 15.3%.",
       {"target=verb", "test_subset=validation", "step_seconds=0.533333", "stretch_rows=true"},
       {"num_classes=97", "feat_dim=2304", "history_tokens=16", "batch_size=256", "epochs=5", "lr_step=10"}},
      {"hat",
       "thumos",
       "THUMOS'14, 20 sports, two-stream TSN features. Published average mAP: 44.8%.",
       {"num_classes=20", "ignore_labels=Ambiguous", "history_len=256", "short_len=64",
        "anchors=4,8,16,32,48,64", "tious=0.3,0.4,0.5,0.6,0.7", "stretch_rows=true"},
       {"feat_dim=4096", "history_tokens=16", "batch_size=128", "epochs=5", "lr_step=5"}},
      {"hat",
       "muses",
       "MUSES, 25 events in drama, I3D features. Published average mAP: 10.8%.",
       {"num_classes=25", "history_len=300", "short_len=150", "anchors=4,9,18,37,75,112,150",
        "tious=0.3,0.4,0.5,0.6,0.7", "stretch_rows=true"},
       {"feat_dim=2048", "history_tokens=16", "batch_size=128", "epochs=5", "lr_step=3"}},
      {"sgear",
       "ek100-recognition",
       "EPIC-Kitchens-100, stage 1: recognition, for the visual prototypes.",
       {"path=frames", vit384, "image_size=384", "tau_a=-1", "num_frames=10", "frame_rate=2"},
       {"tau_o=5"}},
      {"sgear",
       "ek100-frames",
       "EPIC-Kitchens-100, stage 2: from frames. Published class-mean top-5 recall: 18.3%.",
       {"path=frames", vit384, "image_size=384"},
       {}},
      {"sgear",
       "ek100-features",
       "EPIC-Kitchens-100, stage 3: from features. Published for TSN RGB: 14.9%.",
       {"path=features", "batch_size=16", "accumulation=4", "epochs=20", "warmup_epochs=0"},
       {}},
      {"sgear",
       "ek55-frames",
       "EPIC-Kitchens-55 from frames. Published top-5 accuracy: 34.5%.",
       {"path=frames", "w_sem=2"},
       {vit384, "image_size=384", "num_frames=10", "tau_o=10", "decoder_depth=8", "decoder_heads=8",
        "head_dropout=0.8", "epochs=35", "warmup_epochs=5", "weight_decay=1e-4", "nesterov=true"}},
      {"sgear",
       "egtea-frames",
       "EGTEA Gaze+ from frames. Published top-1 accuracy over three splits: 45.7%.",
       {"path=frames", "w_sem=2", "w_past=0.1"},
       {vit224, "image_size=224", "num_frames=10", "tau_o=10", "decoder_depth=2", "epochs=10",
        "warmup_epochs=5", "lr=4.75e-4", "weight_decay=1e-6", "nesterov=true"}},
      {"sgear",
       "egtea-rollout",
       "The same at 4 frames a second and 0.25 s ahead, to roll out from. Published top-5 accuracy: 85.4%.",
       {"path=frames", "w_sem=2", "w_past=0.1", "tau_a=0.25"},
       {vit224, "image_size=224", "num_frames=16", "frame_rate=4", "tau_o=4", "decoder_depth=2",
        "batch_size=8", "epochs=10", "warmup_epochs=5", "lr=5e-5", "weight_decay=1e-6", "nesterov=true"}},
      {"sgear",
       "50salads-frames",
       "50Salads from frames. These settings never leave warm-up, and no score is known for them.",
       {"path=frames", "w_sem=1", "w_reg=0.1", "w_past=0.1", "label_rate=30"},
       {vit224, "image_size=224", "num_frames=10", "frame_rate=0.5", "tau_o=20", "decoder_depth=8",
        "decoder_heads=8", "head_dropout=0.8", "batch_size=2", "epochs=10", "warmup_epochs=10",
        "optimizer=adam", "lr=5e-7", "weight_decay=1e-4"}},
  };
  return all;
}

void apply_recipe(const std::string& name_or_file, const std::string& model, Settings& settings) {
  std::vector<std::string> names;
  for (const Recipe& recipe : recipes()) {
    if (recipe.model != model) continue;
    names.push_back(recipe.name);
    if (recipe.name != folded(name_or_file)) continue;
    for (const std::string& assignment : recipe.confirmed) settings.set(assignment, Source::recipe);
    for (const std::string& assignment : recipe.inferred) settings.set(assignment, Source::inferred);
    return;
  }
  std::error_code error;
  if (!std::filesystem::exists(name_or_file, error)) {
    throw InputError(in_quotes(name_or_file), " is neither a file nor a recipe. Those of ", model, " are ",
                     some_of(names, names.size()), ".");
  }
  const Json file =
      with_absolute_paths(read_json(name_or_file), Path(stored_path(name_or_file)).parent_path());
  settings.set_all(field(file, "settings").is_object() ? field(file, "settings") : file, name_or_file);
}

}  // namespace fg
