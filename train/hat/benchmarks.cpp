#include "train/hat/hat.h"

namespace fg::hat {
namespace {

// Random windows, in which an action of each anchor's length ends now and then.
Batch random_windows(const Config& config, int64_t size) {
  std::vector<Action> actions;
  std::vector<Moment> moments;
  for (int64_t i = 0; i < size; ++i) {
    const auto end = static_cast<double>((i + 1) * config.window());
    actions.push_back(
        {{end - static_cast<double>(config.anchors[i % config.num_anchors()]), end}, i % config.num_classes});
  }
  for (int64_t i = 0; i < size; ++i) {
    moments.push_back({std::span(actions).subspan(i, 1), (i + 1) * config.window()});
  }
  return as_batch(normal({size, config.window(), config.feat_dim}), make_targets(config, moments));
}

Workload train_workload(const RunSettings& settings, int64_t size, Device device) {
  const Batch batch = random_windows(settings.config, size);
  Network network(settings.config);
  network.to(device);
  const auto learner = std::make_shared<NetworkLearner>(settings, network);
  return {size, network.num_parameters(), "windows",
          training_steps(learner, batch, settings.loop.micro_batch)};
}

Workload infer_workload(const RunSettings& settings, int64_t size, Device device) {
  const Tensor windows = random_windows(settings.config, size).at("features");
  Network network(settings.config);
  network.to(device);
  network.set_training(false);
  const auto infer = [=] {
    const NoGrad no_grad;
    return softmax(network(windows.to(device)).class_logits).to(Device::cpu);
  };
  return {size, network.num_parameters(), "windows", infer};
}

// One row of features arrives, and its detections leave, as in `stream`.
Workload stream_workload(const RunSettings& settings, int64_t size, Device device) {
  if (size > 1) throw InputError("hat-stream takes one step at a time. hat-infer takes a --batch.");
  const auto model = std::make_shared<Hat>();
  model->settings() = settings;
  model->classes.resize(settings.config.num_classes);
  model->build();
  model->network().to(device);
  model->suppression.emplace(settings.config).to(device);
  const std::shared_ptr streamer = model->stream(Clock::every(1), /*batch=*/1);
  const auto step = [model, streamer, width = settings.config.feat_dim] {
    const NoGrad no_grad;
    const Tensor row = normal({width});
    Answers answers;
    streamer->push({{row.data<float>(), row.data<float>() + width}}, answers);
    return Tensor();
  };
  return {1, model->network().num_parameters(), "steps", step, /*period=*/8};
}

}  // namespace

std::optional<Workload> Hat::training_workload(int64_t batch, Device device) {
  return train_workload(settings_, batch, device);
}

std::vector<Benchmark> benchmarks() {
  return {{"hat-train", 128, with_settings(train_workload)},
          {"hat-infer", 128, with_settings(infer_workload)},
          {"hat-stream", 1, with_settings(stream_workload)}};
}

}  // namespace fg::hat
