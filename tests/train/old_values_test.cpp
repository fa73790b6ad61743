#include "train/run/run_folder.h"

#include "tests/support.h"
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
