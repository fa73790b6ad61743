#include "data/safetensors.h"
#include "tests/train/program.h"

namespace fg {
namespace {

class Verify : public testing::TestWithParam<std::tuple<std::string, Device>> {};

TEST_P(Verify, AgreesWithPyTorch) {
  const auto& [name, device] = GetParam();
  const Json result =
      result_of({"verify", text("tests/golden/", name, ".safetensors"), "--device", text(device)});
  EXPECT_EQ(result["passed"], true);
  EXPECT_GT(result["tensors"], 50);
}

INSTANTIATE_TEST_SUITE_P(Golden, Verify,
                         testing::Combine(testing::Values("hat-model-released", "hat-model-paper",
                                                          "hat-model-oat", "hat-model-avg-pool",
                                                          "hat-model-concat", "hat-model-nlb",
                                                          "hat-model-compressor-only"),
                                          testing::ValuesIn(available_devices())));

TEST(Cli, VerifyFailsOnOneAlteredOrMissingTensor) {
  const Scratch folder;
  const Safetensors golden = read_safetensors("tests/golden/hat-model-paper.safetensors");
  for (const std::string name :
       {"grad/encoder.layers.1.linear1.bias", "output/regression", "loss/snippet", "trace/afl_ratio"}) {
    for (const bool missing : {false, true}) {
      TensorMap tensors = golden.group();
      tensors[name] = tensors[name] * 1.0005;
      if (missing) tensors.erase(name);
      write_safetensors(folder / "altered", tensors, golden.metadata);
      const Outcome outcome = foregrad({"verify", folder / "altered", "--json"});
      EXPECT_EQ(outcome.status, 1);
      EXPECT_EQ(Json::parse(outcome.out)["failed"], Json::array({name}));
    }
  }
  EXPECT_TRUE(refused({"verify", "tests/golden/hat-labels.safetensors"}, "not the golden file of a model"));
}

TEST(Cli, RefusesBadUsage) {
  EXPECT_TRUE(refused({}, "Usage"));
  EXPECT_TRUE(refused({"trian"}, "The nearest is train"));
  EXPECT_TRUE(refused({"train", "hat"}, "--annotations"));
  EXPECT_TRUE(refused({"eval", "nowhere"}, "does not exist"));
  EXPECT_TRUE(refused({"selftest", "--device", "tpu"}, "emu"));
  EXPECT_TRUE(refused({"selftest", "--threads", "0"}, "--threads"));
  EXPECT_TRUE(refused({"bench", "everything"}, "hat-train"));
  EXPECT_TRUE(contains(foregrad({"--version"}).out, "emu"));
}

TEST(Cli, SelftestReportsItsChecks) {
  const Json result = result_of({"selftest", "--device", "reference"});
  EXPECT_EQ(result["passed"], true);
  EXPECT_GT(result["checks"], 100);
}

TEST(Cli, ARecipePrintsInFullAndReadsBack) {
  const Scratch folder;
  const Json epic = result_of({"recipes", "epic"});
  EXPECT_EQ(result_of({"recipes", folder.write("epic.json", dump(epic))})["settings"], epic["settings"]);
  const std::string listing = foregrad({"recipes", "epic"}).out;
  EXPECT_TRUE(contains(listing, "inferred, not confirmed: num_classes=97"));
  for (const auto& setting : epic["settings"].items()) EXPECT_TRUE(contains(listing, setting.key() + '='));
}

TEST(Cli, BenchReportsItsTimes) {
  for (const std::string what : {"hat-train", "hat-infer"}) {
    const Json result = result_of(Words{"bench", what, "--batch", "2", "--iters", "2", "--warmup", "0"} +
                                  sets({"feat_dim=20", "hidden_dim=24", "ffn_dim=40"}));
    EXPECT_EQ(result["parameters"], 137222);  // as PyTorch counts them
    EXPECT_GT(result["median_ms"], 0);
  }
}

}  // namespace
}  // namespace fg
