// The same videos and classes from every format.
#include "data/labels/labels.h"
#include "data/parse.h"
#include "data/video/recording.h"
#include "tests/support.h"

namespace fg {
namespace {

constexpr const char* kPlainHeadings = "video,start,end,label,subset\n";

Annotations from_rows(const std::string& rows, const LabelOptions& options = {}) {
  return read_labels(Scratch().write("a.csv", kPlainHeadings + rows), options);
}

std::string outline(const Annotations& annotations) {
  std::string lines;
  for (const Video& video : annotations.videos) {
    lines += text(video.name, ' ', video.subset, ':');
    for (const Segment& segment : video.segments) lines += text(' ', segment.start, ' ', segment.label);
    lines += '\n';
  }
  return lines;
}

TEST(Names, OfOneVideoOrClassHaveOneKey) {
  for (const char* name : {"V0.MP4", " v0 ", "/data/v0.avi", "C:\\films\\v0.mp4.npy", "frames/v0/"}) {
    EXPECT_EQ(video_key(name), "v0") << name;
  }
  EXPECT_EQ(video_key("take.2"), "take.2");
  for (const char* label : {"Put down ", "put  down", "put_down", "put-down", "PutDown", "put\u00a0down"}) {
    EXPECT_EQ(class_key(label), "putdown") << label;
  }
  EXPECT_NE(class_key("1_12"), class_key("11_2"));
  EXPECT_NE(class_key("level -1"), class_key("level 1"));
}

TEST(Resolving, GivesASheetAndItsJsonTheSameVideosAndClasses) {
  const std::string expected = "v0 test: 1 pour 3 pour 5 pour 7 ambiguous\n";
  EXPECT_EQ(outline(from_rows("v0,1,2,pour,test\nv0,3,4,Pour,\nV0.mp4,5,6,pour ,Testing\nV0.mp4,1,2,pour,\n"
                              "V0.mp4,7,8,ambiguous,\n")),
            expected);
  const Scratch folder;
  const Path json = folder.write("a.json", R"({
    "/films/v0.mp4": {"subset": "test", "annotations": [{"segment": [1, 2], "label": "pour"},
                                                        {"segment": [3, 4], "label": "Pour"}]},
    "V0": {"annotations": [{"segment": [5, 6], "label": "pour "}, {"segment": [1, 2], "label": "pour"},
                           {"segment": [7, 8], "label": "ambiguous"}]}})");
  EXPECT_EQ(outline(read_labels(json)), expected);
}

TEST(Resolving, KeepsTheSpellingsOfATrainedModel) {
  const std::string rows = "v,1,2,Cut,\nv,3,4,cut,\nv,5,6,POUR,\n";
  EXPECT_EQ(outline(from_rows(rows, {.known_classes = {"Cut", "cut", "pour"}})), "v : 1 Cut 3 cut 5 pour\n");
}

TEST(Resolving, LeavesOutAmbiguousInThumosAlone) {
  const std::string rows = "video_test_0000004,1,2,Diving,\nvideo_test_0000004,3,4,Ambiguous,\n";
  EXPECT_EQ(from_rows(rows).classes(), std::vector<std::string>{"Diving"});
  EXPECT_EQ(from_rows(rows, {.ignore_labels = "none"}).classes().size(), 2);
  EXPECT_EQ(from_rows("v,1,2,Diving,\nv,3,4,Ambiguous,\n").classes().size(), 2);
}

TEST(Resolving, RefusesTwoVideosOfOneName) {
  const auto fault = [](const std::string& rows) { return error_of([&] { from_rows(rows); }); };
  EXPECT_TRUE(contains(fault("/a/p1/cam.mp4,1,2,x,\n/a/p2/cam.mp4,1,2,x,\n"),
                       R"("/a/p1/cam.mp4" and "/a/p2/cam.mp4")"));
  EXPECT_TRUE(contains(fault("cam,1,2,x,\np1\\cam,1,2,x,\np2\\cam,1,2,x,\n"), "two paths"));
  EXPECT_TRUE(contains(fault("cam.mp4,1,2,x,\ncam.avi,1,2,x,\n"), "two paths"));
  EXPECT_TRUE(contains(fault("cam.mp4,1,2,x,train\nCam,1,2,x,test\n"), "are one video, but the subset"));
  EXPECT_EQ(from_rows("p1/cam,1,2,x,\n/a/p1/cam.mp4,3,4,x,\n./cam,5,6,x,\n").videos.size(), 1);
}

TEST(Resolving, AppliesASettingOrRefusesIt) {
  const std::string rows = "v0.mp4,1,2,pour,\nv1,1,2,pour,\n";
  const auto fault = [&](const LabelOptions& options) { return error_of([&] { from_rows(rows, options); }); };
  EXPECT_EQ(from_rows(rows, {.exclude_videos = "V0,v0.MP4"}).excluded, std::vector<std::string>{"v0"});
  EXPECT_TRUE(contains(fault({.exclude_videos = "w1"}), "The nearest is \"v1\""));
  EXPECT_TRUE(contains(fault({.ignore_labels = "puor"}), "The nearest is \"pour\""));
  EXPECT_TRUE(contains(fault({.fold = 2}), "has no folds"));
  EXPECT_TRUE(contains(fault({.target = "verb"}), "verbs and nouns"));
  EXPECT_EQ(fault({.exclude_videos = "w1", .fold = 2, .inherited = {"exclude_videos", "fold"}}),
            kNothingThrown);

  const Scratch folder;
  folder.write("actions.csv", "id,verb,noun,action\n0,0,0,take cup\n");
  folder.write("training.csv", "0,v,0,30,0,0,0\n1,v,0,30,0,0,0\n");
  EXPECT_EQ(read_labels(folder / "").videos.at(0).segments.size(), 2);  // each id is a sample
  EXPECT_TRUE(contains(error_of([&] { read_labels(folder / "", {.fold = 2}); }), "no numbered lists"));
}

TEST(Resolving, ReadsSubsetsAsPeopleWriteThem) {
  EXPECT_EQ(outline(from_rows("v,1,2,a,train\nv,3,4,a,Training\nw,1,2,a,NA\n")),
            "v train: 1 a 3 a\nw : 1 a\n");
  const Scratch folder;
  folder.write("a.json", R"({"v": {"subset": "test", "annotations": []}})");
  folder.write("subsets.csv", "video,subset\nv,train\n");
  EXPECT_TRUE(contains(error_of([&] { read_labels(folder / ""); }), "\"train\" in the CSV file"));
}

TEST(Resolving, RefusesColumnsThatJsonCannotTake) {
  const Scratch folder;
  const Path json = folder.write("a.json", R"({"v": {"cook": "p1", "annotations": []}})");
  EXPECT_EQ(read_labels(json, {.columns = "group:cook"}).videos.at(0).group, "p1");
  EXPECT_TRUE(contains(error_of([&] { read_labels(json, {.columns = "label:verb"}); }), "\"label:verb\""));
  EXPECT_EQ(read_labels(json, {.columns = "label:verb", .inherited = {"columns"}}).videos.size(), 1);
}

TEST(Resolving, JoinsFramesOfOneClassInAnySpelling) {
  const Scratch folder;
  folder.write("groundTruth/v.txt", "background\nput_down\nPut down\nput_down\n");
  EXPECT_EQ(outline(read_labels(folder / "", {.label_rate = 1})), "v : 1 put_down\n");
  for (const char* mapping : {"0 background\n1 put_down\n", "background 0\nput_down 1\n"}) {
    folder.write("mapping.txt", mapping);
    EXPECT_EQ(outline(read_labels(folder / "", {.label_rate = 1})), "v : 1 put_down\n") << mapping;
  }
}

TEST(Resolving, FindsAFolderOfFramesThatIsNamedAfterItsFile) {
  const Scratch folder;
  folder.write("day1/V0.mp4/1.ppm", "");
  EXPECT_EQ(find_by_name(folder / "", from_rows("films/v0,1,2,a,\n").videos).at("v0"),
            std::vector<Path>{folder / "day1/V0.mp4"});
}

TEST(Resolving, MergesTheVideosOfResults) {
  const auto read = [](const std::string& rows) {
    return read_detections(Scratch().write("p.csv", "video,start,end,label,score\n" + rows));
  };
  const Results results = read("v0,1,2,a,0.5\nV0.mp4,1,2,a,0.5\nV0.mp4,1,2,a,0.4\n");
  EXPECT_EQ(text(results.size(), results.at(0).first, ' ', results[0].second.size()), "1v0 2");
  EXPECT_TRUE(contains(error_of([&] { read("a/v,1,2,a,1\nb/v,1,2,a,1\n"); }), "two paths"));
}

}  // namespace
}  // namespace fg
