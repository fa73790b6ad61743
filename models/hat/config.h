// HAT's settings. The defaults are the published EGTEA model. docs/hat.md explains each.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace fg::hat {

struct Config {
  std::string variant = "released";  // the authors' code, or "paper": their supplement read literally

  // The network
  int64_t num_classes = 22;  // background is one more, at the end
  int64_t feat_dim = 2048, hidden_dim = 1024, ffn_dim = 2048;
  int64_t short_len = 16, history_len = 48, history_tokens = 16;
  std::vector<int64_t> anchors = {2, 4, 6, 8, 12, 16};
  int64_t enc_layers = 3, enc_heads = 8;
  int64_t dec_layers = 5, dec_heads = 4;
  int64_t compress_layers = 5, compress_heads = 4;
  int64_t refine_layers = 2, refine_heads = 4;
  int64_t fuse_layers = 5, fuse_heads = 4;
  std::string integration = "decoder";
  bool anticipation = true;
  double dropout = 0.3, skip_dropout = 0.1;
  double input_dropout = 0;  // ours: of a feature, through a whole window

  // Labels and losses
  double match_iou = 0.5;
  double focal_base = 0.025, focal_scale = 0.05;
  bool focal_adaptive = true;
  double alpha = 1, beta = 1, gamma = 0.2;

  // Detection
  double score_threshold = 0.1, nms_iou = 0.3, osn_threshold = 0.1;

  bool released() const { return variant == "released"; }
  bool anticipates() const { return history_len > 0 && anticipation; }
  int64_t num_anchors() const { return static_cast<int64_t>(anchors.size()); }
  int64_t window() const { return history_len + short_len; }
  int64_t osn_window() const { return released() ? window() : short_len; }
};

struct Interval {
  double start, end;
};

// Intersection over hull, for labels and suppression; negative when the two are apart.
// The released code keeps the hull from falling below 1, so there the unit of time matters.
inline double overlap(const Config& config, Interval a, Interval b) {
  const double hull = std::max(a.end, b.end) - std::min(a.start, b.start);
  const double intersection = std::min(a.end, b.end) - std::max(a.start, b.start);
  return intersection / std::max(hull, config.released() ? 1.0 : 1e-300);
}

}  // namespace fg::hat
