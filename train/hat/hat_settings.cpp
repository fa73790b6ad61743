#include "train/hat/training.h"

namespace fg::hat {
namespace {

constexpr double kMaxWidth = 65536, kMaxSteps = 16384, kMaxLayers = 256, kMaxCount = 1 << 20,
                 kMaxWeight = 1e6;

// A lower bound, from the transformer layers alone.
double least_parameters(const Config& c) {
  const int64_t fuse_layers = c.integration == "decoder" ? c.fuse_layers : 0;
  const int64_t decoders =
      c.dec_layers + (c.history_len > 0 ? c.compress_layers + c.refine_layers + fuse_layers : 0);
  const int64_t attention = 4 * c.hidden_dim * c.hidden_dim, feed_forward = 2 * c.hidden_dim * c.ffn_dim;
  return static_cast<double>(c.enc_layers * (attention + feed_forward) +
                             decoders * (2 * attention + feed_forward));
}

}  // namespace

std::vector<Setting> RunSettings::own_table() {
  Config& c = config;
  return {
      {"variant", &c.variant, 0, 0, {"released", "paper"}},
      {"num_classes", &c.num_classes, 1, kMaxWidth},
      {"feat_dim", &c.feat_dim, 1, kMaxCount},
      {"hidden_dim", &c.hidden_dim, 4, kMaxWidth},
      {"ffn_dim", &c.ffn_dim, 1, kMaxWidth},
      {"short_len", &c.short_len, 1, kMaxSteps},
      {"history_len", &c.history_len, 0, kMaxSteps},
      {"history_tokens", &c.history_tokens, 1, kMaxSteps},
      {"anchors", &c.anchors, 1, kMaxSteps},
      {"enc_layers", &c.enc_layers, 1, kMaxLayers},
      {"enc_heads", &c.enc_heads, 1, kMaxWidth},
      {"dec_layers", &c.dec_layers, 1, kMaxLayers},
      {"dec_heads", &c.dec_heads, 1, kMaxWidth},
      {"compress_layers", &c.compress_layers, 1, kMaxLayers},
      {"compress_heads", &c.compress_heads, 1, kMaxWidth},
      {"refine_layers", &c.refine_layers, 0, kMaxLayers},
      {"refine_heads", &c.refine_heads, 1, kMaxWidth},
      {"fuse_layers", &c.fuse_layers, 1, kMaxLayers},
      {"fuse_heads", &c.fuse_heads, 1, kMaxWidth},
      {"integration", &c.integration, 0, 0, {"decoder", "avg_pool", "concat", "nlb"}},
      {"anticipation", &c.anticipation},
      {"dropout", &c.dropout, 0, 0.99},
      {"skip_dropout", &c.skip_dropout, 0, 0.99},
      {"match_iou", &c.match_iou, 0, 1},
      {"focal_base", &c.focal_base, 0, 100},
      {"focal_scale", &c.focal_scale, 0, 100},
      {"focal_adaptive", &c.focal_adaptive},
      {"alpha", &c.alpha, 0, kMaxWeight},
      {"beta", &c.beta, 0, kMaxWeight},
      {"gamma", &c.gamma, 0, kMaxWeight},
      {"lr_step", &lr_step, 1, kMaxCount},
      {"lr", &lr, 0, kMaxWeight},
      {"history_lr", &history_lr, 0, kMaxWeight},
      {"weight_decay", &weight_decay, 0, kMaxWeight},
      {"standardize", &standardize},
      {"score_threshold", &c.score_threshold, 0, 1},
      {"nms_iou", &c.nms_iou, 0, 1},
      {"osn_threshold", &c.osn_threshold, 0, 1},
      {"postprocess", &postprocess, 0, 0, {"osn", "nms"}},
      {"suppress_in_steps", &suppress_in_steps},
      {"choose_osn_threshold", &choose_osn_threshold},
      {"schedule", &schedule, 0, 0, {"steps", "cosine"}},
      {"input_dropout", &c.input_dropout, 0, 0.99},
      {"time_stretch", &time_stretch, 1, 4},
      {"feature_mix", &feature_mix, 0, 0.5},
      {"voting", &voting},
      {"pace_seconds", &pace_seconds, 1e-6, kMaxSeconds},
      {"max_delay", &max_delay, 0, kMaxSeconds},
  };
}

void RunSettings::validate() const {
  const Config& c = config;
  Faults faults;
  faults.attempt([&] { TrainingSettings::validate(); });
  if (c.hidden_dim % 4 != 0) faults.add("hidden_dim is ", c.hidden_dim, "; it must be a multiple of 4");
  const auto require_heads = [&](const char* key, int64_t heads, bool in_use) {
    if (in_use && c.hidden_dim % heads != 0) {
      faults.add(key, " is ", heads, "; it must divide hidden_dim, ", c.hidden_dim);
    }
  };
  require_heads("enc_heads", c.enc_heads, true);
  require_heads("dec_heads", c.dec_heads, true);
  require_heads("compress_heads", c.compress_heads, c.history_len > 0);
  require_heads("refine_heads", c.refine_heads, c.history_len > 0 && c.refine_layers > 0);
  require_heads("fuse_heads", c.fuse_heads, c.history_len > 0 && c.integration == "decoder");
  if (std::adjacent_find(c.anchors.begin(), c.anchors.end(), std::greater_equal()) != c.anchors.end()) {
    faults.add("anchors must ascend, as in 2,4,8");
  }
  if (c.anticipates() && c.history_tokens * c.hidden_dim < 16) {
    faults.add("history_tokens times hidden_dim must be at least 16, or the anticipation head has no width");
  }

  if (voting && (was_asked("osn_threshold") || (was_asked("choose_osn_threshold") && choose_osn_threshold))) {
    faults.add(
        "osn_threshold has no effect on a run that votes. Leave it out, or train with --set voting=false.");
  }
  if (was_asked("lr_step") && schedule != "steps") faults.add("lr_step needs schedule=steps");
  if (was_asked("max_delay") && !(voting && online())) {
    faults.add("max_delay needs voting=true and postprocess=osn. Leave it out.");
  }

  require_room(least_parameters(c), faults);
  faults.throw_if_any();
}

}  // namespace fg::hat
