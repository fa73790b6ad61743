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
  EXPECT_GT(result["tensors"], name.starts_with("pretrained") ? 0 : 50);
}

INSTANTIATE_TEST_SUITE_P(
    Golden, Verify,
    testing::Combine(testing::Values("hat-model-released", "hat-model-paper", "hat-model-oat",
                                     "hat-model-avg-pool", "hat-model-concat", "hat-model-nlb",
                                     "hat-model-compressor-only", "sgear-model-features-released",
                                     "sgear-model-features-paper", "sgear-model-frames-released",
                                     "sgear-model-frames-paper", "pretrained/vit-16", "pretrained/vit-28",
                                     "pretrained/mpnet", "pretrained/dinov2", "pretrained/resnet",
                                     "pretrained/timm-resnet"),
                     testing::ValuesIn(available_devices())),
    [](const auto& test) { return text(test.index, "_on_", std::get<1>(test.param)); });

TEST(Cli, VerifyFailsOnOneAlteredOrMissingTensor) {
  const Scratch folder;
  const std::pair<std::string, std::string> cases[] = {
      {"hat-model-paper", "grad/encoder.layers.1.linear1.bias"},
      {"hat-model-paper", "output/regression"},
      {"hat-model-paper", "loss/snippet"},
      {"hat-model-paper", "trace/afl_ratio"},
      {"sgear-model-frames-paper", "grad/ProtAttn.gate"},
      {"sgear-model-frames-paper", "output/pa_index"}};
  for (const auto& [file, name] : cases) {
    const Safetensors golden = read_safetensors(text("tests/golden/", file, ".safetensors"));
    for (const bool missing : {false, true}) {
      TensorMap tensors = golden.group();
      tensors[name] = tensors[name].to(DType::float64) * 1.0005;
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
  EXPECT_TRUE(refused({"selftest", "no_such_op"}, "no check has"));
  EXPECT_TRUE(refused({"selftest", "--threads", "0"}, "--threads"));
  EXPECT_TRUE(refused({"bench", "everything"}, "hat-train"));
  EXPECT_TRUE(refused({"bench", "gemm", "--batch", "7"}, "fixed sizes"));
  EXPECT_TRUE(refused({"bench", "hat-train", "--set", "batch_size=7"}, "--batch"));
  EXPECT_TRUE(contains(foregrad({"--version"}).out, "emu"));
}

TEST(Cli, SelftestReportsItsChecks) {
  const Json result = result_of({"selftest", "--device", "reference"});
  EXPECT_EQ(result["passed"], true);
  EXPECT_GT(result["checks"], 100);
}

TEST(Cli, ARecipePrintsInFullAndReadsBack) {
  const Scratch folder;
  const Json ek55 = result_of({"recipes", "ek55-frames"});
  EXPECT_EQ(result_of({"recipes", folder.write("ek55.json", dump(ek55))})["settings"], ek55["settings"]);
  const Json epic = result_of({"recipes", "epic"});
  EXPECT_EQ(result_of({"recipes", folder.write("epic.json", dump(epic))})["settings"], epic["settings"]);
  const std::string listing = foregrad({"recipes", "epic"}).out;
  EXPECT_TRUE(contains(listing, "inferred, not confirmed: num_classes=97"));
  for (const auto& setting : epic["settings"].items()) EXPECT_TRUE(contains(listing, setting.key() + '='));
}

TEST(Cli, BenchReportsItsTimes) {
  for (const std::string what : {"hat-train", "hat-infer", "hat-stream"}) {
    const Json result = result_of(Words{"bench", what, "--batch", "1", "--iters", "2", "--warmup", "1"} +
                                  sets({"feat_dim=20", "hidden_dim=24", "ffn_dim=40"}));
    EXPECT_EQ(result["parameters"], 137222);  // as PyTorch counts them
    EXPECT_GT(result["median_ms"], 0);
    EXPECT_GT(result["gflops"], 0);
  }
  for (const auto& [what, parameters] :
       {std::pair("resnet-train", 11'689'512), {"resnet-infer", 25'557'032}}) {
    const Json result =
        result_of({"bench", what, "--batch", "2", "--iters", "1", "--warmup", "0", "--image-size", "8"});
    EXPECT_EQ(result["parameters"], parameters);  // as in torchvision
  }
  for (const std::string what : {"sgear-train", "sgear-infer", "sgear-frames-train", "vit-infer"}) {
    EXPECT_GT(result_of(Words{"bench", what, "--batch", "1", "--iters", "1", "--warmup", "0", "--image-size",
                              "16"} +
                        sets({"dim=12", "head_dim=4", "decoder_dim=8", "num_classes=20"}))["median_ms"],
              0);
  }
}

}  // namespace
}  // namespace fg
