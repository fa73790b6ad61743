// S-GEAR's settings. The defaults are the published EPIC-Kitchens-100 model. docs/sgear.md explains each.
#pragma once

#include "models/vit.h"

namespace fg::sgear {

struct Config {
  std::string variant = "paper";  // the equations, or "released": the authors' code, faults included
  std::string path = "frames";    // or "features"
  int64_t num_frames = 15, num_classes = 3806, dim = 768, head_dim = 64;

  int64_t feature_dim = 1024;
  int64_t image_size = 384, patch_size = 16, vit_depth = 12, vit_heads = 12, tca_depth = 2;
  double vit_eps = 1e-6;
  bool vit_layer_scale = false, freeze_backbone = false;

  bool use_pa = true;
  int64_t pa_k = 1;
  int64_t decoder_dim = 2048, decoder_depth = 6, decoder_heads = 4, decoder_positions = 1024;
  double decoder_dropout = 0.1, head_dropout = 0.2;
  double w_sem = 4, w_reg = 1, w_cls = 1, w_past = 1, w_feat = 1;

  // Ours, for features. With a pace, the network also reads running means of all the rows so far.
  double pace_seconds = 0, input_dropout = 0, linear_share = 0, order_weight = 0;

  bool released() const { return variant == "released"; }
  bool from_frames() const { return path == "frames"; }
  bool remembers() const { return pace_seconds > 0; }
  int64_t heads() const { return dim / head_dim; }
  VitConfig vit() const {
    return {image_size, patch_size, dim, vit_depth, vit_heads, vit_eps, vit_layer_scale};
  }
};

inline constexpr LinearOptions kWithBias{.deviation = 0.01}, kNoBias{.bias = false, .deviation = 0.01};

inline Tensor blend(const Tensor& gate, const Tensor& a, const Tensor& b) {
  return gate * a + (1 - gate) * b;
}

// x [..., d] against each of `rows` [K, d], giving [..., K].
inline Tensor cosine(const Tensor& x, const Tensor& rows) {
  // <lab 10 cosine>
  return linear(normalize(x, 2, 1e-8), normalize(rows, 2, 1e-8));
  // </lab>
}

}  // namespace fg::sgear
