// Residual networks (He et al., CVPR 2016), under the names of torchvision and timm.
#pragma once

#include "layers/conv.h"

namespace fg {

// The defaults are ResNet-18 without its classifier.
struct ResNetConfig {
  bool bottleneck = false;
  std::vector<int64_t> depths = {2, 2, 2, 2};         // the blocks of each stage
  std::vector<int64_t> widths = {64, 128, 256, 512};  // the channels that each stage gives
  int64_t stem_width = 64;
  int64_t classes = 0;
};

inline ResNetConfig resnet50() {
  return {.bottleneck = true, .depths = {3, 4, 6, 3}, .widths = {256, 512, 1024, 2048}};
}

// relu(f(x) + x). In a basic block f is two 3 x 3 convolutions. In a bottleneck it is a 1 x 1 down to a
// quarter of the channels, a 3 x 3, and a 1 x 1 back up. The first 3 x 3 has the stride.
struct ResidualBlock : Module {
  ResidualBlock(int64_t inputs, int64_t outputs, int64_t stride, bool bottleneck);
  Tensor operator()(const Tensor& x) const;
  void list(Members& members) override;

  struct Step {
    Step(int64_t inputs, int64_t outputs, int64_t size, int64_t stride = 1);
    Conv2d conv;
    BatchNorm norm;
  };
  std::vector<Step> steps;
  std::optional<Step> downsample;  // brings x to the shape of f(x), where they differ
};

struct ResNet : Module {
  explicit ResNet(const ResNetConfig& config = {});
  // Images [N, 3, H, W] to logits [N, classes], or without classes to the pooled output [N, widths.back()].
  Tensor operator()(const Tensor& images) const;
  void list(Members& members) override;

  ResidualBlock::Step stem;
  std::vector<std::vector<ResidualBlock>> stages;
  std::optional<Linear> classifier;
};

}  // namespace fg
