// ResNets on random images, in the loops that a program of one's own would have.
#include "models/resnet.h"
#include "train/checks/workloads.h"
#include "train/optimizer.h"

namespace fg {
namespace {

constexpr int64_t kImageNetClasses = 1000;

struct ResNetBench : Settings {
  void validate() const override {}
  std::vector<Setting> table() override {
    return {{"image_size", &image_size, 1, 4096}, {"seed", &seed, 0, 1e15}};
  }

  int64_t image_size = 224, seed = 0;
};

Tensor random_images(int64_t batch, const std::vector<std::string>& assignments, Device device) {
  ResNetBench settings;
  settings.assign(assignments);
  manual_seed(settings.seed);
  return normal({batch, 3, settings.image_size, settings.image_size}, {.device = device});
}

Workload resnet18_training(int64_t batch, const std::vector<std::string>& assignments, Device device) {
  const Tensor images = random_images(batch, assignments, device);
  const Tensor labels = reshape(top_k(normal({batch, kImageNetClasses}, images.options()), 1), {batch});
  ResNet model({.classes = kImageNetClasses});
  model.to(device);
  const std::shared_ptr<Sgd> sgd(new Sgd({{model.parameters(), /*lr=*/0.01}}, {.momentum = 0.9}));
  return {batch, model.num_parameters(), "images", [=] {
            const Tensor loss = mean(cross_entropy(model(images), labels));
            backward(loss);
            sgd->step();
            sgd->zero_grad();
            return loss.detach();
          }};
}

Workload resnet50_inference(int64_t batch, const std::vector<std::string>& assignments, Device device) {
  const Tensor images = random_images(batch, assignments, device);
  ResNetConfig config = resnet50();
  config.classes = kImageNetClasses;
  ResNet model(config);
  model.to(device);
  model.set_training(false);
  return {batch, model.num_parameters(), "images", [=] {
            const NoGrad no_grad;
            return model(images);
          }};
}

}  // namespace

std::vector<Benchmark> resnet_benchmarks() {
  return {{"resnet-train", 16, resnet18_training}, {"resnet-infer", 8, resnet50_inference}};
}

}  // namespace fg
