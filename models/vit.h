// The Vision Transformer (Dosovitskiy et al., ICLR 2021), under timm's names and without its classifier.
#pragma once

#include "layers/pre_norm.h"

namespace fg {

struct VitConfig {
  int64_t num_tokens() const { return 1 + (image_size / patch_size) * (image_size / patch_size); }

  int64_t image_size = 224, patch_size = 16, width = 768, depth = 12, heads = 12;
  double epsilon = 1e-6;
  bool layer_scale = false;
};

struct Vit : Module {
  explicit Vit(const VitConfig& config);
  Tensor operator()(const Tensor& images) const;  // [n, 3, S, S] to [n, N, width], the class token first
  void list(Members& members) override;

  PatchEmbedding patches;
  Tensor class_token, positions;  // [1, 1, width], [1, N, width]
  std::vector<PreNormBlock<>> blocks;
  LayerNorm norm;
};

// Positions [1, 1 + G * G, width] for a grid of another side, by bicubic interpolation.
Tensor resize_positions(const Tensor& positions, int64_t side);

}  // namespace fg
