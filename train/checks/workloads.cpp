#include "train/checks/workloads.h"

#include "engine/random.h"
#include "train/hat/detector.h"
#include "train/hat/learners.h"
#include "train/run/inference.h"
#include "train/sgear/learner.h"
#include "train/tasks/listener.h"

namespace fg {
namespace {

using Assignments = const std::vector<std::string>&;

std::function<void()> training_steps(const std::shared_ptr<Learner>& learner, const Batch& batch,
                                     int64_t micro_batch) {
  return [=, step = StepOptions{.micro_batch = micro_batch}]() mutable {
    ++step.number;
    start_step(*learner, {batch}, step);
  };
}

// Random windows, in which an action of each anchor's length ends now and then.
Batch random_windows(const hat::Config& config, int64_t size) {
  std::vector<hat::Action> actions;
  std::vector<hat::Moment> moments;
  for (int64_t i = 0; i < size; ++i) {
    const auto end = static_cast<double>((i + 1) * config.window());
    actions.push_back(
        {{end - static_cast<double>(config.anchors[i % config.num_anchors()]), end}, i % config.num_classes});
  }
  for (int64_t i = 0; i < size; ++i) {
    moments.push_back({std::span(actions).subspan(i, 1), (i + 1) * config.window()});
  }
  return hat::as_batch(normal({size, config.window(), config.feat_dim}), hat::make_targets(config, moments));
}

hat::RunSettings hat_settings(Assignments assignments) {
  hat::RunSettings settings;
  settings.assign(assignments);
  settings.validate();
  manual_seed(settings.loop.seed);
  return settings;
}

Workload hat_workload(bool training, int64_t size, Assignments assignments, Device device) {
  const hat::RunSettings settings = hat_settings(assignments);
  const Batch batch = random_windows(settings.config, size);
  hat::Network network(settings.config);
  network.to({.device = device});
  network.set_training(training);
  const auto infer = [=] {
    const Inference inference;
    softmax(network(batch.at("features").to({.device = device})).class_logits).to(Device::cpu);
  };
  return {size, network.num_parameters(), "windows",
          training ? training_steps(std::make_shared<hat::NetworkLearner>(settings, network), batch,
                                    settings.loop.micro_batch)
                   : infer};
}

// One row of features arrives, and its detections leave, as in `stream`.
Workload stream_workload(Assignments assignments, Device device) {
  const hat::RunSettings settings = hat_settings(assignments);
  hat::Detector detector{settings, std::vector<std::string>(settings.config.num_classes),
                         hat::Network(settings.config), hat::SuppressionNetwork(settings.config)};
  detector.settings.step_seconds = 1;
  detector.network.to({.device = device});
  detector.suppression->to({.device = device});
  return {1, detector.network.num_parameters(), "steps",
          [listener = std::shared_ptr(listener_of(detector, 0, 1)), width = settings.config.feat_dim] {
            const Tensor row = normal({width});
            listener->hear({{row.data<float>(), row.data<float>() + width}}, /*skipped=*/false);
          },
          /*period=*/8};
}

sgear::RunSettings sgear_settings(const std::string& path, Assignments assignments) {
  sgear::RunSettings settings;
  settings.assign(assignments);
  settings.config.path = path;
  settings.complete();
  settings.validate();
  manual_seed(settings.loop.seed);
  return settings;
}

Batch random_clips(const sgear::Config& config, int64_t size) {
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

Workload sgear_workload(const std::string& path, bool training, int64_t size, Assignments assignments,
                        Device device) {
  const sgear::RunSettings settings = sgear_settings(path, assignments);
  const Batch batch = random_clips(settings.config, size);
  const Tensor language = settings.config.w_sem > 0 ? normal({settings.config.num_classes, 768}) : Tensor();
  sgear::Network network(settings.config);
  network.to({.device = device});
  network.set_training(training);
  int64_t weights = 0;  // frozen ones too, as the paper counts
  for (const auto& [name, tensor] : network.state()) weights += tensor.numel();
  const auto infer = [=] {
    const Inference inference;
    network(batch.at("clips").to({.device = device})).logits.to(Device::cpu);
  };
  return {size, weights, "clips",
          training ? training_steps(std::make_shared<sgear::NetworkLearner>(settings, network, language),
                                    batch, settings.loop.micro_batch)
                   : infer};
}

Workload vit_workload(int64_t size, Assignments assignments, Device device) {
  const VitConfig config = sgear_settings("frames", assignments).config.vit();
  const Tensor images = normal({size, 3, config.image_size, config.image_size});
  Vit vit(config);
  vit.to({.device = device});
  return {size, vit.num_parameters(), "images", [=] {
            const Inference inference;
            vit(images.to({.device = device}));
          }};
}

}  // namespace

Workload make_workload(const std::string& name, int64_t batch, Assignments assignments, Device device) {
  const auto size = [&](int64_t standard) { return batch > 0 ? batch : standard; };
  if (name == "hat-train" || name == "hat-infer") {
    return hat_workload(name == "hat-train", size(128), assignments, device);
  }
  if (name == "hat-stream") {
    if (batch > 1) throw InputError("hat-stream takes one step at a time. hat-infer takes a --batch.");
    return stream_workload(assignments, device);
  }
  if (name == "sgear-train" || name == "sgear-infer") {
    return sgear_workload("features", name == "sgear-train", size(16), assignments, device);
  }
  if (name == "sgear-frames-train") {
    return sgear_workload("frames", /*training=*/true, size(3), assignments, device);
  }
  if (name == "vit-infer") return vit_workload(size(15), assignments, device);
  throw InputError("unknown benchmark ", in_quotes(name),
                   ". They are gemm, hat-train, hat-infer, hat-stream, sgear-train, sgear-infer, "
                   "sgear-frames-train and vit-infer.");
}

}  // namespace fg
