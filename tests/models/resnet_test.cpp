// tests/oracle/conv.py writes the goldens, and one more from the published ResNet-18.
#include "models/resnet.h"

#include "data/safetensors.h"
#include "tests/support.h"
#include "train/optimizer.h"

namespace fg {
namespace {

ResNetConfig resnet_config(const TensorMap& numbers) {
  const auto list = [&](const char* name) {
    const Values values = numbers.at(name).values();
    return std::vector<int64_t>(values.begin(), values.end());
  };
  return {list("bottleneck")[0] != 0, list("depths"), list("widths"), list("stem_width")[0],
          list("classes")[0]};
}

void expect_pytorchs_steps(const Path& path, Device device) {
  SCOPED_TRACE(text(path, " on ", device));
  const Safetensors golden = read_safetensors(path);
  ResNet model(resnet_config(golden.group("config/")));
  model.to({golden.tensor("images").dtype(), device});
  model.load(golden.group("state/"));
  const auto batch = [&](const char* name, int step) {
    const Tensor both = golden.tensor(name).to(device);
    return reshape(slice(both, 0, step % 2, 1), both.shape().from(1));
  };
  const auto evaluated = [&](const char* name, double tolerance) {
    model.set_training(false);
    return passes(compare(model(batch("images", 0)), golden.tensor(name), tolerance));
  };
  EXPECT_TRUE(evaluated("before", 1e-4));

  model.set_training(true);
  Sgd sgd({{model.parameters(), golden.tensor("lr").item(), /*weight_decay=*/1e-4}}, {.momentum = 0.9});
  for (int step = 0; const double expected : golden.tensor("losses").values()) {
    const Tensor loss =
        mean(cross_entropy(model(batch("images", step)), batch("labels", step).to(DType::int64)));
    sgd.zero_grad();
    backward(loss);
    sgd.step();
    EXPECT_NEAR(loss.item(), expected, 1e-3) << "in step " << step;
    testing::Test::RecordProperty(text("loss_", step++),
                                  text(expected, " and ours is off by ", loss.item() - expected));
  }
  EXPECT_TRUE(evaluated("after", 1e-2));
}

TEST(ResNet, TenStepsOfSgdGivePyTorchsLosses) {
  expect_pytorchs_steps("tests/golden/resnet-basic.safetensors", Device::cpu);
  for (const Device device : available_devices()) {
    expect_pytorchs_steps("tests/golden/resnet-bottleneck.safetensors", device);
  }
}

TEST(ResNet, SoDoThePublishedWeights) {
  const char* path = std::getenv("FOREGRAD_RESNET_GOLDEN");
  if (path == nullptr) GTEST_SKIP() << "needs a file from tests/oracle/conv.py in FOREGRAD_RESNET_GOLDEN";
  expect_pytorchs_steps(path, Device::cpu);
}

}  // namespace
}  // namespace fg
