// Labels on their way out to the labelling tools.
#include "tests/data/understood.h"

namespace fg {
namespace {

TEST(WrittenLabels, ReadBackTheSame) {
  std::vector<Video> videos = {
      {"=a 100%41", "", {}, {{1, 5, "x"}, {1.5, 5, "x"}, {5, 6, "x"}, {3600, 3600.001, "y"}}},
      {"b", "", {}, {}},
      {"ü", "", {}, {}}};
  for (const char* label : {"say \"hi\", it's", "<b>a</b> < b", "a &amp; b & c", "=1+1", "'=2", "a: b; c|d",
                            "1 --> 2", "two\n\n3\nlines", "rühren 切", "{\\an8}z", "NOTE", "12", "]]>"}) {
    videos[2].segments.push_back({2, 3, label});
  }
  for (const std::string extension : {"csv", "eaf", "boris", "vtt", "srt"}) {
    const Scratch folder;
    write_labels(folder / ("all." + extension), videos);
    EXPECT_EQ(understood(folder / ("all." + extension)), listed_segments(videos)) << extension;
    write_labels(folder / ("ü." + extension), {videos[2]});
    EXPECT_TRUE(fs::is_regular_file(folder / ("ü." + extension)));
    EXPECT_EQ(understood(folder / ("ü." + extension)), listed_segments({videos[2]})) << extension;
  }
}

TEST(WrittenLabels, KeepInASheetWhatIsKnownOfAVideo) {
  const Scratch folder;
  write_labels(folder / "a.csv", {{"v", "", {}, {{32.4 - 30, 3, "=x"}}}});
  EXPECT_EQ(content_of(folder / "a.csv"), "video,start,end,label\nv,2.4,3.0,'=x\n");
  write_labels(folder / "a.csv", {{"v", "test", 60, {{1, 2, "x"}}, "Ann", {{0, 30}}}});
  const Video video = read_labels(folder / "a.csv").videos.at(0);
  EXPECT_EQ(text(video.subset, video.group, video.duration.value_or(0), video.is_labelled(40.0)),
            "testAnn600");
}

TEST(WrittenLabels, HoldAForecastUntilTheNext) {
  Json records;
  for (const char* label : {"x", "x", "y"}) {
    records.push_back(
        {{"time", 0.5 * static_cast<double>(records.size())}, {"tau_a", 1}, {"labels", {label, "z", "w"}}});
  }
  EXPECT_EQ(listed_segments(as_labels({{"v", records}}, {"v.npy"})), "v|1|2|x v|2|2.5|y");
}

}  // namespace
}  // namespace fg
