#include "data/labels/labels.h"
#include "data/parse.h"
#include "tests/support.h"

namespace fg {
namespace {

Annotations parsed(const std::string& content) { return read_labels(Scratch().write("a.json", content)); }

TEST(Parse, NumbersAndTimes) {
  EXPECT_EQ(parse_number(" 008 "), 8);
  EXPECT_EQ(parse_number("+1e-3"), 0.001);
  EXPECT_EQ(parse_seconds("1:23.5"), 83.5);
  EXPECT_EQ(parse_seconds("01:00:02.25"), 3602.25);
  for (const char* word :
       {"", "1,5", "1.5s", "nan", "inf", "1e999", "0x10", "1:60", "-1:10", "1::2", "1.5:00", "1:2:3:4"}) {
    EXPECT_FALSE(parse_seconds(word)) << word;
  }
}

TEST(Annotations, SpellingsOfOneFileAgree) {
  for (
      const char* content :
      {R"({"database": {"v": {"subset": "train", "duration": 90, "annotations": [{"segment": [1, 83.5], "label": "7"}]}}})",
       "\xEF\xBB\xBF\r\n"
       R"({"Database": {"v": {"Subset": " Training", "DURATION": "1:30", "Annotations": [{"Segment": ["1.0", "00:01:23.50"], "Label": 7}]}}})",
       R"({"v": {"subset": "TRAIN", "duration_second": "90", "fps": 30, "annotations": [{"label": "7", "segment": [1e0, 83.5]}]}})"}) {
    const Video video = parsed(content).subset("train").at(0);
    EXPECT_EQ(video.duration, 90);
    EXPECT_EQ(text(video.segments.at(0).start, ' ', video.segments[0].end, ' ', video.segments[0].label),
              "1 83.5 7");
  }
}

TEST(Annotations, ListsEveryFaultWithItsPlaceAndValue) {
  const std::string message = error_of([] {
    parsed(
        R"({"database": {"a": {"duration": -3, "annotations": [{"segment": [1, "2,5"], "label": "x"}, {"segment": [1, 2]}]}, "b": 4}})");
  });
  for (const char* part : {"4 faults", R"(a.json: video "a", annotations[0]: "segment" is [1,"2,5"])",
                           R"(annotations[1]: "label" is missing)", R"("duration" is -3)", R"(video "b")"}) {
    EXPECT_TRUE(contains(message, part));
  }
}

TEST(Annotations, RefusesBadJson) {
  const auto fault = [](const std::string& content) { return error_of([&] { parsed(content); }); };
  EXPECT_TRUE(contains(fault("{\n\"database\": {,}}"), "line 2"));
  EXPECT_TRUE(
      contains(fault(R"({"v": {"annotations": []}, "v": {"annotations": []}})"), R"("v" appears twice)"));
  EXPECT_TRUE(contains(fault(std::string(100000, '[')), "nested"));
  EXPECT_TRUE(contains(fault(R"({"results": {}})"), "swapped"));
  EXPECT_TRUE(contains(fault("\xFF\xFE{"), "UTF-8"));
}

TEST(Annotations, SubsetsAndClasses) {
  const Annotations annotations{"a.json",
                                {{"1", "validation", {}, {{0, 1, "b"}}},
                                 {"2", "test_a", {}, {{0, 1, "é"}, {0, 1, "Z"}}},
                                 {"3", "test_b", {}, {}}}};
  EXPECT_EQ(annotations.classes(), (std::vector<std::string>{"Z", "b", "é"}));
  EXPECT_EQ(annotations.subset("VAL").at(0).name, "1");
  EXPECT_EQ(annotations.subset("_b").at(0).name, "3");
  EXPECT_TRUE(contains(error_of([&] { annotations.subset("test"); }),
                       R"(the file has "test_a" (1), "test_b" (1), "validation" (1))"));
}

TEST(Results, KeepTheirOrderAndTheirText) {
  const Scratch folder;
  write_results(folder / "r.json",
                {{"z", {{{0.1, 1.0 / 3, "a \"b\"\n"}, 0.5, 2}}}, {"a", {{{1, 2, "c"}, 1, {}}}}});
  const Results results = read_results(folder / "r.json");
  EXPECT_EQ(results.at(0).first, "z");
  EXPECT_EQ(results[0].second.at(0).end, 1.0 / 3);
  EXPECT_EQ(results[0].second[0].label, "a \"b\"\n");
  EXPECT_FALSE(results.at(1).second.at(0).gentime);
}

TEST(Annotations, DamageGivesAnInputErrorOrAResult) {
  const std::string whole =
      R"({"v": {"subset": "a", "duration": 9, "annotations": [{"segment": [1, 2], "label": "x"}]}})";
  Dice dice;
  int refused = 0;
  for (int trial = 0; trial < 500; ++trial) {
    std::string damaged = whole;
    damaged.replace(dice(0, std::ssize(whole) - 1), dice(0, 6),
                    std::array{"null", "[]", "{}", "\"", "-1e99", "\xC3", ""}[dice(0, 6)]);
    refused += error_of([&] { parsed(damaged); }) != kNothingThrown;
  }
  EXPECT_GT(refused, 250);
}

TEST(Annotations, ReadsThePapersFiles) {
  SKIP_WITHOUT_OUTSIDE_DATA();
  const Annotations egtea = read_labels(kOutsideData / "data/egtea/egtea_annotations_split1.json");
  EXPECT_EQ(egtea.classes().size(), 22U);
  EXPECT_EQ(egtea.subset("train").size(), 64U);
  EXPECT_EQ(egtea.subset("test").size(), 22U);
}

}  // namespace
}  // namespace fg
