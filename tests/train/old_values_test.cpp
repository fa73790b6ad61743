#include "train/run/run_folder.h"

#include "tests/train/program.h"
#include "train/model.h"

namespace fg {
namespace {

TEST(OldValues, FillOnlyWhatIsMissing) {
  const Json stored = {{"settings", {{"micro_batch", 4}}}};
  const Json filled = with_old_values("sgear", stored)["settings"];
  EXPECT_EQ(filled["micro_batch"], 4);
  EXPECT_EQ(filled["accumulation"], 1);
  EXPECT_FALSE(with_old_values("hat", stored)["settings"].contains("accumulation"));
  EXPECT_EQ(with_old_values("extractor", Json::object())["motion_cues"], true);
  EXPECT_EQ(with_old_values("hat", {{"settings", 3}})["settings"], 3);
}

TEST(StoredRuns, ThatVoteOrRememberGiveTheirAnswersAgain) {
  const Path voting = "tests/fixtures/format-2/hat-voting";
  EXPECT_NEAR(result_of({"eval", voting})["average_map"], read_json(voting / "scores.json")["average_map"],
              1e-9);

  const Scratch folder;
  fs::copy("tests/fixtures", folder / "", fs::copy_options::recursive);
  const Path run = folder / "format-2/sgear-memory", logits = run / "logits-test.safetensors";
  const Tensor stored = read_safetensors(logits).tensor("logits") + 0;
  fs::remove(logits);
  result_of({"eval", run, "--save-logits"});
  EXPECT_TRUE(passes(compare(read_safetensors(logits).tensor("logits"), stored, 1e-4)));
}

TEST(OldValues, ARunOnFeaturesKeepsTheFramesThatItsExtractorHad) {
  const auto size_in = [](const Json& settings) {
    return with_old_values("sgear", {{"settings", settings}})["settings"]["image_size"];
  };
  EXPECT_EQ(size_in({{"path", "features"}, {"image_size", 384}}), 0);
  EXPECT_EQ(size_in({{"path", "frames"}, {"image_size", 384}}), 384);
  EXPECT_EQ(size_in({{"path", "features"}, {"image_size", 384}, {"vit_layer_scale", false}}), 384);
}

TEST(OldValues, SoDoesThatRunAsARecipe) {
  const ModelKind& kind = model_named("sgear");
  const std::unique_ptr<Model> model = kind.make();
  apply_recipe("tests/fixtures/format-2/sgear/config.json", kind, model->settings());
  EXPECT_EQ(model->settings().image_size(), 0);
}

TEST(OldValues, ARunOpensWithoutALaterSetting) {
  const Scratch folder;
  Json config = read_json("tests/fixtures/format-1/hat/config.json");
  const auto read_without = [&](const char* key) {
    config["settings"].erase(key);
    folder.write("run/config.json", dump(config));
    return read_model(RunFolder(folder / "run"));
  };
  EXPECT_EQ(read_without("time_unit")->settings().labels.time_unit, "auto");
  EXPECT_TRUE(contains(error_of([&] { read_without("anchors"); }), "lacks the setting anchors"));
}

}  // namespace
}  // namespace fg
