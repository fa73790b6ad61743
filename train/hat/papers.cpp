// The settings and the figures that HAT's authors published.
#include "train/hat/hat.h"

namespace fg::hat {

// They published settings for EGTEA only. For the others, what the paper leaves out is inferred from OAT's
// code, from the features' publishers, from a fork of the authors' code, or from EGTEA.
std::vector<Recipe> recipes() {
  return {
      {"egtea",
       "EGTEA Gaze+, 22 verbs, I3D features. Published average mAP over four folds: 21.5%.",
       {"num_classes=22", "feat_dim=2048", "step_seconds=0.5", "stretch_rows=true"},
       {}},
      {"epic",
       "EPIC-Kitchens-100, 97 verbs, SlowFast features. Published average mAP: 15.3%.",
       {"target=verb", "test_subset=validation", "step_seconds=0.533333", "stretch_rows=true"},
       {"num_classes=97", "feat_dim=2304", "history_tokens=16", "batch_size=256", "epochs=5", "lr_step=10"}},
      {"thumos",
       "THUMOS'14, 20 sports, two-stream TSN features. Published average mAP: 44.8%.",
       {"num_classes=20", "ignore_labels=Ambiguous", "history_len=256", "short_len=64",
        "anchors=4,8,16,32,48,64", "tious=0.3,0.4,0.5,0.6,0.7", "stretch_rows=true"},
       {"feat_dim=4096", "history_tokens=16", "batch_size=128", "epochs=5", "lr_step=5"}},
      {"muses",
       "MUSES, 25 events in drama, I3D features. Published average mAP: 10.8%.",
       {"num_classes=25", "history_len=300", "short_len=150", "anchors=4,9,18,37,75,112,150",
        "tious=0.3,0.4,0.5,0.6,0.7", "stretch_rows=true"},
       {"feat_dim=2048", "history_tokens=16", "batch_size=128", "epochs=5", "lr_step=3"}},
  };
}

std::vector<PublishedTable> published_tables() {
  const std::vector<std::string> oat = {"history_len=0", "focal_base=0", "focal_scale=0"};
  const std::string best =
      "The authors keep the epoch that is best on the test subset, so compare with the epoch \"best\".";
  const std::string random = kOwnRandomNumbers, inferred = kInferredSettings;
  std::vector<PublishedTable> tables = {
      {"hat-egtea",
       "HAT's table 1: EGTEA, four folds",
       "egtea",
       "average_map",
       4,
       {{"oat", 19.6, oat}, {"hat", 21.5}},
       {best, random}},
      {"hat-epic",
       "HAT's table 1: EPIC-Kitchens-100",
       "epic",
       "average_map",
       0,
       {{"oat", 14.2, oat}, {"hat", 15.3}},
       {best, random, inferred}},
      {"hat-thumos",
       "HAT's table 2: THUMOS'14",
       "thumos",
       "average_map",
       0,
       {{"oat", 44.6, oat}, {"hat", 44.8}},
       {best, random, inferred,
        "The paper counts 213 test videos. Published copies of the annotations have 210 to 213."}},
      {"hat-muses",
       "HAT's table 2: MUSES",
       "muses",
       "average_map",
       0,
       {{"oat", 9.8, oat}, {"hat", 10.8}},
       {best, random, inferred}},
      {"hat-ablations",
       "HAT's ablations: EGTEA, first fold",
       "egtea",
       "average_map",
       1,
       {{"hat", 20.8},
        {"no-history", 18.9, {"history_len=0"}},
        {"history-8s", 19.2, {"history_len=16"}},
        {"history-16s", 20.2, {"history_len=32"}},
        {"history-32s", 20.2, {"history_len=64"}},
        {"history-40s", 20.6, {"history_len=80"}},
        {"avg-pool", 19.3, {"integration=avg_pool"}},
        {"concat", 19.5, {"integration=concat"}},
        {"non-local", 20.3, {"integration=nlb"}},
        {"no-anticipation", 19.8, {"anticipation=false"}},
        {"no-refinement", 20.0, {"refine_layers=0"}},
        {"neither", 19.2, {"anticipation=false", "refine_layers=0"}},
        {"background-focal", 20.2, {"focal_adaptive=false"}},
        {"plain-focal", 19.9, {"focal_scale=0"}},
        {"cross-entropy", 19.4, {"focal_base=0", "focal_scale=0"}}},
       {best, random,
        "The paper only names its three other integrations, and gives no exponent for the plain focal loss. "
        "Ours are a reading.",
        "Its rows with LSTR's and GateHUB's history modules are left out."}},
  };
  for (PublishedTable& table : tables) {
    table.tiny_model = {"hidden_dim=16", "ffn_dim=16"};
    for (const std::string stack : {"enc", "dec", "compress", "refine", "fuse"}) {
      table.tiny_model.insert(table.tiny_model.end(), {stack + "_layers=1", stack + "_heads=2"});
    }
  }
  return tables;
}

}  // namespace fg::hat
