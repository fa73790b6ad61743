#include "train/sgear/sgear.h"

namespace fg::sgear {
namespace {

Batch random_clips(const Config& config, int64_t size) {
  const auto labels = [&](const Shape& shape) {
    return top_k(normal({shape.numel(), config.num_classes}), 1);
  };
  const int64_t frames = config.num_frames, side = config.image_size;
  const Shape tokens{size, frames, config.tca_depth > 0 ? config.vit().num_tokens() : 1,
                     config.dim};  // as cached from a frozen ViT
  return {{"clips", normal(!config.from_frames()    ? Shape{size, frames, config.feature_dim}
                           : config.freeze_backbone ? tokens
                                                    : Shape{size, frames, 3, side, side})},
          {"label", reshape(labels({size}), {size})},
          {"past_labels", reshape(labels({size, frames}), {size, frames})}};
}

// Frozen ones too, as the paper counts.
int64_t count_weights(const Network& network) {
  int64_t count = 0;
  for (const auto& [name, tensor] : network.state()) count += tensor.numel();
  return count;
}

Workload train_workload(const RunSettings& settings, int64_t size, Device device) {
  const Batch batch = random_clips(settings.config, size);
  const Tensor language = settings.config.w_sem > 0 ? normal({settings.config.num_classes, 768}) : Tensor();
  Network network(settings.config);
  network.to(device);
  const auto learner = std::make_shared<NetworkLearner>(settings, network, language);
  return {size, count_weights(network), "clips", training_steps(learner, batch, settings.loop.micro_batch)};
}

Workload infer_workload(const RunSettings& settings, int64_t size, Device device) {
  const Tensor clips = random_clips(settings.config, size).at("clips");
  Network network(settings.config);
  network.to(device);
  network.set_training(false);
  const auto infer = [=] {
    const NoGrad no_grad;
    return network(clips.to(device)).logits.to(Device::cpu);
  };
  return {size, count_weights(network), "clips", infer};
}

Workload vit_workload(const RunSettings& settings, int64_t size, Device device) {
  const VitConfig config = settings.config.vit();
  const Tensor images = normal({size, 3, config.image_size, config.image_size});
  Vit vit(config);
  vit.to(device);
  const auto infer = [=] {
    const NoGrad no_grad;
    return vit(images.to(device));
  };
  return {size, vit.num_parameters(), "images", infer};
}

}  // namespace

std::optional<Workload> Sgear::training_workload(int64_t batch, Device device) {
  return train_workload(settings_, batch, device);
}

std::vector<Benchmark> benchmarks() {
  return {{"sgear-train", 16, with_settings(train_workload, "path=features")},
          {"sgear-infer", 16, with_settings(infer_workload, "path=features")},
          {"sgear-frames-train", 3, with_settings(train_workload, "path=frames")},
          {"vit-infer", 15, with_settings(vit_workload, "path=frames")}};
}

}  // namespace fg::sgear
