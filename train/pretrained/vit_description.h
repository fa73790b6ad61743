// What a ViT's weights do not tell, from the JSON files that transformers or timm saves beside them.
#pragma once

#include "data/hub.h"

namespace fg {

struct VitDescription {
  int64_t heads = 0;
  std::optional<int64_t> width;
  std::optional<double> epsilon;
  bool has_qkv_bias = true;
  bool states_pixel_scale = false;
  std::vector<double> pixel_mean = {0.5, 0.5, 0.5}, pixel_std = {0.5, 0.5, 0.5};  // of pixels from 0 to 1
};

// Throws InputError if the files leave the heads open, or describe a network that is not our ViT.
VitDescription read_vit_description(ModelFiles& files);

}  // namespace fg
