// Times are written as a person would write them.
#include <regex>

#include "data/labels/clock.h"
#include "tests/train/program.h"

namespace fg {
namespace {

TEST(WrittenTimes, HaveTheFewestDigitsThatGiveTheSameNumber) {
  EXPECT_EQ(dump({rounded_seconds(3 * 0.8), rounded_seconds(-1e-9)}), "[2.4,0.0]");
  EXPECT_EQ(dump({0.930201, -1.847441, 0.1 + 0.2, 1e-30, 1e14 + 1}),
            "[0.930201,-1.847441,0.30000000000000004,1e-30,100000000000001.0]");
  const std::string in_text = R"(["\"0.9302009999999999\\",0.930201])";
  EXPECT_EQ(dump(parse_json(in_text, "")), in_text);
}

TEST(WrittenTimes, OfPredictHaveSixDecimalsAtMost) {
  const Scratch folder;
  const Path runs = "tests/fixtures/format-1";
  const std::string time = R"(-?\d+\.\d{1,6})";
  const std::map<std::string, std::string> rows = {
      {"hat", text("video4,", time, ',', time, ",\\w+,[^,]+,", time)},
      {"sgear", text("video4,", time, ',', time, ",.*")}};
  for (const auto& [model, row] : rows) {
    const std::string out = folder / (model + ".csv");
    result_of(Words{"predict", runs / model, runs / "features/video4.npy", "--out", out} +
              sets({"step_seconds=0.7"}));
    std::istringstream lines(content_of(out));
    std::string line;
    std::getline(lines, line);
    int64_t count = 0;
    for (const std::regex form(row); std::getline(lines, line); ++count) {
      EXPECT_TRUE(std::regex_match(line, form)) << line;
    }
    EXPECT_GT(count, 3);
  }
}

}  // namespace
}  // namespace fg
