// Labels through the commands: convert, the settings that pick rows, and predictions for a labelling tool.
#include "data/labels/labels.h"
#include "tests/train/program.h"

namespace fg {
namespace {

TEST(Convert, WritesAFolderForSeveralVideosAndHarmsNothing) {
  const Scratch folder;
  const std::string sheet = folder.write("a.csv", "video,start,end,label\nfilms/a.mp4,1,2,x\nb,3,4,y\n");
  folder.write("films/a.mp4", "");
  const Words command = {"convert", "--annotations", sheet, "--out", folder / "out.eaf"};
  EXPECT_EQ(result_of(command)["num_segments"], 2);
  EXPECT_TRUE(contains(content_of(folder / "out.eaf/a.eaf"), R"(RELATIVE_MEDIA_URL="./../films/a.mp4")"));
  EXPECT_TRUE(refused(command, "--overwrite"));
  EXPECT_EQ(result_of(command + Words{"--overwrite"})["num_videos"], 2);
  EXPECT_TRUE(refused(command + Words{"--overwrite", "--set", "exclude_videos=b"}, "of another video"));
  EXPECT_TRUE(
      refused({"convert", "--annotations", folder / "out.eaf", "--out", folder / "out.eaf", "--overwrite"},
              "both read and written"));
  EXPECT_TRUE(refused({"convert", "--annotations", sheet, "--out", folder / "a.doc"}, ".boris"));
}

TEST(Convert, ARunKeepsItsRowsAndItsPredictionsReadBack) {
  const Scratch folder;
  write_synthetic_videos(folder / "", {.train_videos = 3, .test_videos = 1, .steps = 60, .width = 8});
  const std::vector<Video> videos = read_labels(folder / "annotations.json").videos;
  std::string rows = "video,start,end,label,subset,rater\n";
  for (const Video& video : videos) {
    for (const Segment& one : video.segments) {
      rows += text(video.name, ',', one.start, ',', one.start, ',', one.label, ',', video.subset, ",Ann\n");
    }
    rows += text(video.name, ",1,2,other,", video.subset, ",Bo\n");
  }
  const std::string sheet = folder.write("sheet.csv", rows),
                    input = folder / ("features/" + videos[0].name + ".npy");
  for (const std::string task : {"detection", "anticipation"}) {
    const std::string run = folder / task;
    const Words train =
        Words{"train", "linear", "--annotations", sheet, "--features", folder / "features", "--out", run} +
        sets({"task=" + task, "step_seconds=0.5", "point_seconds=2"});
    EXPECT_TRUE(refused(train, "2 raters"));
    result_of(train + sets({"where=rater:Ann"}));
    EXPECT_EQ(foregrad({"eval", run}).status, 0);
    const Words all = task == "detection" ? sets({"report_threshold=0"}) : Words();
    result_of(Words{"predict", run, input, "--out", run + ".boris"} + all);
    const Annotations predicted = read_labels(run + ".boris");
    EXPECT_EQ(predicted.videos.at(0).name, videos[0].name);
    EXPECT_FALSE(predicted.classes().empty());
    EXPECT_EQ(std::ranges::count(predicted.classes(), "other"), 0);
  }
}

TEST(Convert, RefusesUnclearColumnsWithNoSettingsGiven) {
  const Scratch folder;
  const auto is_refused = [&](const std::string& sheet, const std::string& cause) {
    return refused({"convert", "--annotations", folder.write("v.csv", sheet), "--out", folder / "out.csv"},
                   cause);
  };
  EXPECT_TRUE(is_refused("video,start,end,Category,Code\nv,1,2,social,groom\nv,3,4,social,sniff\n",
                         "may hold the labels"));
  EXPECT_TRUE(
      is_refused("clip,start,end,label,source\n1,1,2,x,a.mp4\n2,3,4,x,a.mp4\n", "may name the videos"));
  EXPECT_TRUE(is_refused("time,mouse,rear\n0,1,0\n0.5,1,1\n1,1,0\n", "is 1 in every row"));
}

}  // namespace
}  // namespace fg
