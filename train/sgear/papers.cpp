// The settings and the figures that S-GEAR's authors published.
#include "train/sgear/sgear.h"

namespace fg::sgear {

// They published settings for EPIC-100. The others come from working files in their repository's history.
std::vector<Recipe> recipes() {
  const std::string vit384 = "backbone=timm/vit_base_patch16_384.orig_in21k_ft_in1k",
                    vit224 = "backbone=google/vit-base-patch16-224-in21k";
  return {
      {"ek100-recognition",
       "EPIC-Kitchens-100, stage 1: recognition, for the visual prototypes.",
       {"path=frames", vit384, "image_size=384", "tau_a=-1", "num_frames=10", "frame_rate=2"},
       {"tau_o=5"}},
      {"ek100-frames",
       "EPIC-Kitchens-100, stage 2: from frames. Published class-mean top-5 recall: 18.3%.",
       {"path=frames", vit384, "image_size=384"},
       {}},
      {"ek100-features",
       "EPIC-Kitchens-100, stage 3: from features. Published for TSN RGB: 14.9%.",
       {"path=features", "batch_size=16", "accumulation=4", "epochs=20", "warmup_epochs=0"},
       {}},
      {"ek55-frames",
       "EPIC-Kitchens-55 from frames. Published top-5 accuracy: 34.5%.",
       {"path=frames", "w_sem=2"},
       {vit384, "image_size=384", "num_frames=10", "tau_o=10", "decoder_depth=8", "decoder_heads=8",
        "head_dropout=0.8", "epochs=35", "warmup_epochs=5", "weight_decay=1e-4", "nesterov=true"}},
      {"egtea-frames",
       "EGTEA Gaze+ from frames. Published top-1 accuracy over three splits: 45.7%.",
       {"path=frames", "w_sem=2", "w_past=0.1"},
       {vit224, "image_size=224", "num_frames=10", "tau_o=10", "decoder_depth=2", "epochs=10",
        "warmup_epochs=5", "lr=4.75e-4", "weight_decay=1e-6", "nesterov=true"}},
      {"egtea-rollout",
       "The same at 4 frames a second and 0.25 s ahead, to roll out from. Published top-5 accuracy: 85.4%.",
       {"path=frames", "w_sem=2", "w_past=0.1", "tau_a=0.25"},
       {vit224, "image_size=224", "num_frames=16", "frame_rate=4", "tau_o=4", "decoder_depth=2",
        "batch_size=8", "epochs=10", "warmup_epochs=5", "lr=5e-5", "weight_decay=1e-6", "nesterov=true"}},
      {"50salads-frames",
       "50Salads from frames. These settings never leave warm-up, and no score is known for them.",
       {"path=frames", "w_sem=1", "w_reg=0.1", "w_past=0.1", "label_rate=30"},
       {vit224, "image_size=224", "num_frames=10", "frame_rate=0.5", "tau_o=20", "decoder_depth=8",
        "decoder_heads=8", "head_dropout=0.8", "batch_size=2", "epochs=10", "warmup_epochs=10",
        "optimizer=adam", "lr=5e-7", "weight_decay=1e-4"}},
  };
}

std::vector<PublishedTable> published_tables() {
  const std::string
      random = kOwnRandomNumbers,
      inferred = kInferredSettings,
      variant = "The variant `released` is scored one clip at a time, where the authors' batches mix clips.",
      chain = "The paper's figures need its earlier stages: give them with --prototypes and --init.",
      pixels =
          "The authors train in float16, on videos re-encoded to a height of 256, and may scale the rate by "
          "two GPUs.",
      second_hand = "The published figures are from a summary of the paper, not from its text.";
  std::vector<PublishedTable> tables = {
      {"sgear-ek100",
       "S-GEAR's ablations: EPIC-Kitchens-100 from frames",
       "ek100-frames",
       "mean_top5_recall",
       0,
       {{"baseline", 15.2, {"tca_depth=0", "use_pa=false", "w_sem=0"}},
        {"tca", 16.7, {"use_pa=false", "w_sem=0"}},
        {"sem", 17.8, {"tca_depth=0", "use_pa=false"}},
        {"pa-sem", 18.0, {"tca_depth=0"}},
        {"sgear", 18.3}},
       {variant, chain, pixels, random, second_hand}},
      {"sgear-ek100-tsn",
       "S-GEAR on EPIC-Kitchens-100's TSN RGB features",
       "ek100-features",
       "mean_top5_recall",
       0,
       {{"sgear", 14.9}},
       {variant, chain, random}},
      {"sgear-ek55",
       "S-GEAR on EPIC-Kitchens-55 from frames",
       "ek55-frames",
       "top5",
       0,
       {{"sgear", 34.48}},
       {variant, chain, pixels, random, inferred}},
      {"sgear-egtea",
       "S-GEAR on EGTEA from frames, three splits",
       "egtea-frames",
       "top1",
       3,
       {{"sgear", 45.7}},
       {variant, chain, pixels, random, inferred, second_hand}},
  };
  for (PublishedTable& table : tables) {
    table.inherited_keys = {"dim",        "decoder_dim", "decoder_depth", "decoder_heads",
                            "num_frames", "frame_rate",  "tau_a"};
    // `dim` stays, so that the user's prototypes fit.
    table.tiny_model = {"decoder_dim=16", "decoder_depth=1", "decoder_heads=2", "warmup_epochs=0"};
    if (!table.recipe.ends_with("frames")) continue;
    table.tiny_model.insert(table.tiny_model.end(), {"backbone=none", "freeze_backbone=false", "vit_depth=1",
                                                     "vit_heads=1", "image_size=32", "patch_size=32",
                                                     "resize_min=32", "resize_max=36", "resize_eval=32"});
  }
  return tables;
}

}  // namespace fg::sgear
