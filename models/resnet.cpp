#include "models/resnet.h"

namespace fg {

Tensor ResidualBlock::operator()(const Tensor& x) const {
  const Tensor shortcut = downsample ? downsample->norm(downsample->conv(x)) : x;
  Tensor y = x;
  for (const Step& step : steps) {
    const bool is_last = &step == &steps.back();
    y = step.norm.with_relu(step.conv(y), is_last ? shortcut : Tensor());
  }
  return y;
}

Tensor ResNet::operator()(const Tensor& images) const {
  Tensor x = stem.norm.with_relu(stem.conv(images));           // [N, stem_width, H / 2, W / 2]
  x = max_pool2d(x, /*size=*/3, /*stride=*/2, /*padding=*/1);  // [N, stem_width, H / 4, W / 4]
  for (const auto& stage : stages) {                           // each but the first halves H and W
    for (const ResidualBlock& block : stage) x = maybe_recompute(block, x);
  }
  const Tensor pooled = reshape(mean(mean(x, 3), 2), x.shape().first(2));
  return classifier ? (*classifier)(pooled) : pooled;
}

// The BatchNorm takes away the mean, so a bias would do nothing.
ResidualBlock::Step::Step(int64_t inputs, int64_t outputs, int64_t size, int64_t stride)
    : conv(inputs, outputs, size, {.stride = stride, .padding = size / 2}, /*bias=*/false), norm(outputs) {}

ResidualBlock::ResidualBlock(int64_t inputs, int64_t outputs, int64_t stride, bool bottleneck) {
  if (bottleneck) {
    const int64_t narrow = outputs / 4;
    steps = {Step(inputs, narrow, 1), Step(narrow, narrow, 3, stride), Step(narrow, outputs, 1)};
  } else {
    steps = {Step(inputs, outputs, 3, stride), Step(outputs, outputs, 3)};
  }
  if (stride != 1 || inputs != outputs) downsample.emplace(inputs, outputs, 1, stride);
}

void ResidualBlock::list(Members& members) {
  for (size_t i = 0; i < steps.size(); ++i) {
    members.add(text("conv", i + 1), steps[i].conv);
    members.add(text("bn", i + 1), steps[i].norm);
  }
  if (downsample) {
    members.add("downsample.0", downsample->conv);
    members.add("downsample.1", downsample->norm);
  }
}

ResNet::ResNet(const ResNetConfig& config) : stem(3, config.stem_width, 7, 2), stages(config.depths.size()) {
  if (config.depths.size() != config.widths.size()) {
    throw Error("ResNet: there are ", config.depths.size(), " depths but ", config.widths.size(),
                " widths. Give one of each for every stage.");
  }
  int64_t channels = config.stem_width;
  for (size_t i = 0; i < stages.size(); ++i) {
    for (int64_t block = 0; block < config.depths[i]; ++block) {
      const int64_t stride = i > 0 && block == 0 ? 2 : 1;
      stages[i].emplace_back(channels, config.widths[i], stride, config.bottleneck);
      channels = config.widths[i];
    }
  }
  if (config.classes > 0) classifier.emplace(channels, config.classes);
}

void ResNet::list(Members& members) {
  members.add("conv1", stem.conv);
  members.add("bn1", stem.norm);
  for (size_t i = 0; i < stages.size(); ++i) members.add(text("layer", i + 1), stages[i]);
  members.add("fc", classifier);
}

}  // namespace fg
