#include "models/gpt2.h"

#include "data/safetensors.h"
#include "tests/support.h"
#include "train/optimizer.h"

namespace fg {
namespace {

// A tiny checkpoint, and what transformers gave for it.
class TinyGpt2 : public testing::TestWithParam<Device> {
 protected:
  TinyGpt2() {
    TensorMap weights = read_safetensors("tests/golden/gpt2/model.safetensors").group();
    weights.erase("h.0.attn.bias");
    model_.load(weights);
    model_.to(GetParam());
  }
  Tensor batch(int64_t step) const {
    return squeeze(slice(expected_.at("batches"), 0, step, 1), 0).to(GetParam());
  }

  Gpt2 model_{{.vocabulary = 53, .positions = 24, .width = 12, .depth = 2, .heads = 3}};
  TensorMap expected_ = read_safetensors("tests/golden/gpt2/expected.safetensors").group();
};

TEST_P(TinyGpt2, GivesPyTorchsLogitsWithAndWithoutACache) {
  EXPECT_TRUE(passes(compare(model_.logits(model_(batch(0))), expected_.at("logits"), 1e-4)));
  std::vector<KeyValueCache> caches(2);
  std::vector<Tensor> hidden;
  for (const Tensor& part : split(batch(0), 1, {5, 1, 11})) hidden.push_back(model_(part, &caches));
  EXPECT_TRUE(passes(compare(model_.logits(concat(hidden, 1)), expected_.at("logits"), 1e-4)));
  EXPECT_TRUE(contains(error_of<ShapeError>([&] { model_(batch(0), &caches); }), "at most 7"));
}

TEST_P(TinyGpt2, WritesPyTorchsText) {
  const Tensor prompt = slice(expected_.at("text"), 1, 0, 5).to(GetParam());
  const int64_t count = on_host(GetParam()) ? 12 : 2;  // the emulator is slow
  EXPECT_EQ(model_.generate(prompt, count, 0).values(),
            slice(expected_.at("text"), 1, 0, 5 + count).values());
}

TEST_P(TinyGpt2, TrainsAsPyTorchDoes) {
  AdamW adam({{model_.parameters(), expected_.at("lr").item(), 0.1}});
  for (int64_t step = 0; step < (GetParam() == Device::emu ? 2 : 10); ++step) {
    const Tensor loss = model_.loss(batch(step));
    EXPECT_NEAR(loss.item(), expected_.at("losses").values()[step], 1e-3) << step;
    adam.zero_grad();
    backward(loss);
    adam.step();
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, TinyGpt2, testing::ValuesIn(available_devices()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace fg
