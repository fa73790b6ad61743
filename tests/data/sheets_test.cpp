#include "data/labels/labels.h"
#include "data/text/csv.h"
#include "tests/support.h"

namespace fg {
namespace {

std::string rows_in(const Annotations& annotations) {
  std::string rows;
  for (const Video& video : annotations.videos) {
    for (const Segment& segment : video.segments) {
      rows += text(video.name, '|', segment.start, '|', segment.end, '|', segment.label, ' ');
    }
  }
  return rows;
}

std::string sheet(const std::string& content, const LabelOptions& options = {}) {
  return rows_in(read_labels(Scratch().write("s.csv", content), options));
}
std::string sheet_fault(const std::string& content) {
  return error_of([&] { sheet(content); });
}

TEST(Spreadsheets, ReadAsPeopleSaveThem) {
  for (const char* content : {"video,start,end,label\nv,1.5,83.25,cut\nv,90,91,cut\n",
                              "\xEF\xBB\xBFLabels, by me;;\r\n\r\nLABEL;File Name;Start (s);Stop "
                              "(s)\r\ncut;v.MP4;1,5;83,25\r\n;;;\r\ncut ;V;90;91",
                              "Clip\tOnset_ms\tOffset_ms\tAction\tNote\nC:\\films\\v."
                              "avi\t1500\t83250\tcut\t\"a\nb\"\nv\t90000\t91000\tcut\n",
                              "video,begin,duration,class\rv,00:00:01.500,1:21.75,cut\rv,90 s,1s,cut\r",
                              "video,type,start,end,startFrame,endFrame\nv,cut,1.5,83.25,0,0\n"
                              "video,type,start,end,startFrame,endFrame\nv,cut,90,91,0,0\n",
                              "Observation id,Behavior,Start (s),Stop (s),Duration "
                              "(s)\nv,cut,1.5,83.25,81.75\nv,peck,5,5,NA\nv,cut,90,91,1\n"}) {
    EXPECT_EQ(sheet(content), "v|1.5|83.25|cut v|90|91|cut ") << content;
  }
  EXPECT_EQ(sheet("video,start,end,label\nv,1,2,Cut\nv,3,4,cut\nv,5,6,cut\n"),
            "v|1|2|cut v|3|4|cut v|5|6|cut ");
  EXPECT_EQ(sheet("video;start;end;label\nv;1;2;rühren\nv;3;4;rühren\nv;1\u00a0200,5;1 300;RU\u0308HREN\n"),
            "v|1|2|rühren v|3|4|rühren v|1200.5|1300|rühren ");
  EXPECT_EQ(sheet("Film,Von,Bis,Was\nv,1,10,x\n", {.columns = "video:Film,start:von,end:Bis,label:Was",
                                                   .time_unit = "frames_from_1",
                                                   .label_rate = 5}),
            "v|0|2|x ");
}

TEST(Spreadsheets, TellAVideosDurationFromASegments) {
  const auto duration = [](const std::string& rows) {
    return read_labels(Scratch().write("s.csv", "video,start,end,label,duration\n" + rows))
        .videos[0]
        .duration;
  };
  EXPECT_EQ(duration("v,0.3,5,x,60\nv,7,9,x,60\n"), 60);
  EXPECT_FALSE(duration("v,0.3,5,x,5\nv,7,9,x,2\n"));
}

TEST(Spreadsheets, NameTheCauseOfWhatTheyRefuse) {
  const std::string faults = sheet_fault(
      "video,start,end,label,subset\nv,2,1,x,train\n\nv,soon,3,x\nv,1,2,,\nv,1,2,x,test\nv,1,5,2,5,x,"
      "train\n");
  for (const char* fault : {"line 2: the end, 1 s, is not after", "line 4: start is \"soon\"", "line 5",
                            "line 6: the subset of \"v\"", "line 7: the row has 7 cells"}) {
    EXPECT_TRUE(contains(faults, fault));
  }
  EXPECT_TRUE(contains(sheet_fault("video;start;end;label\nv;1,5;1.200;x\n"), "may be thousands"));
  EXPECT_TRUE(contains(sheet_fault("video,start,end,was\n"), "has no label"));
  EXPECT_TRUE(contains(sheet_fault("video,start_frame,end_frame,label\n"), "label_rate"));
  EXPECT_TRUE(contains(sheet_fault("video,start,end,label\nv,1,2,r\xFChren\n"), "CSV UTF-8"));
  EXPECT_TRUE(contains(error_of([] { read_labels("labels.xls"); }), "CSV UTF-8"));
}

TEST(Spreadsheets, KeepFormulasAsTextThereAndBack) {
  for (const std::string label : {"=1+1", "'=1", "-x", "@a,\"b\"", "it's"}) {
    EXPECT_EQ(std::string("=+-@").find(csv_cell(label)[csv_cell(label)[0] == '"']), std::string::npos);
    EXPECT_EQ(sheet("video,start,end,label\nv,1,2," + csv_cell(label)), "v|1|2|" + label + ' ');
  }
}

TEST(FrameLabels, BecomeSegmentsInTheirFoldsSubsets) {
  const Scratch folder;
  folder.write("groundTruth/a.txt", "SIL\r\ncut\r\ncut\r\n2\r\n");
  folder.write("groundTruth/b.txt", "cut");
  folder.write("mapping.txt", "0 SIL\n1 cut\n2 stir well\n");
  folder.write("splits/train.split2.bundle", "#bundle\n./data/groundTruth/b.txt\n");
  folder.write("splits/test.split2.bundle", "a.txt");
  const Annotations annotations =
      read_labels(folder / "", {.label_rate = 2, .ignore_labels = "sil", .fold = 2});
  EXPECT_EQ(rows_in(annotations), "a|0.5|1.5|cut a|1.5|2|stir well b|0|0.5|cut ");
  EXPECT_EQ(annotations.subset("test").at(0).duration, 2);
  EXPECT_TRUE(contains(error_of([&] { read_labels(folder / "groundTruth"); }), "label_rate"));
  folder.write("groundTruth/b.txt", "cut\nfry\n");
  EXPECT_TRUE(
      contains(error_of([&] { read_labels(folder / "", {.label_rate = 2}); }), "b.txt, line 2: \"fry\""));
}

TEST(JsonFolders, TakeSubsetsFromACsvOrFromTheFold) {
  const Scratch folder;
  folder.write("a.json", R"({"v": {"split": 2, "annotations": []}, "w": {"split": "1", "annotations": []}})");
  folder.write("info.csv", "video,fps,subset\nv,30,validation\nw,30,training\n");
  EXPECT_EQ(read_labels(folder / "").subset("val").at(0).name, "v");
  EXPECT_EQ(read_labels(folder / "a.json", {.fold = 1}).subset("test").at(0).name, "w");
  EXPECT_EQ(read_labels(folder / "", {.exclude_videos = "V"}).videos.size(), 1);
}

TEST(Splits, KeepEachGroupOnOneSideInAnyOrder) {
  std::vector<Video> videos;
  for (int i = 0; i < 30; ++i) videos.push_back({text('v', i), "", {}, {}, text("person", i % 10)});
  const Split split = draw_subset(videos, 0.2, "test", test_seed());
  EXPECT_EQ(split.size(), 6);
  for (int i = 0; i < 20; ++i) EXPECT_EQ(split.contains(videos[i].name), split.contains(videos[i + 10].name));
  std::reverse(videos.begin(), videos.end());
  EXPECT_EQ(draw_subset(videos, 0.2, "test", test_seed()), split);
}

TEST(RealLabels, OfEachFrameEqualTheirSegments) {
  SKIP_WITHOUT_OUTSIDE_DATA();
  const Annotations frames = read_labels(kOutsideData / "data/gtea", {.label_rate = 15}),
                    segments = read_labels(kOutsideData / "data/gtea/annotations.json");
  EXPECT_EQ(frames.classes(), segments.classes());
  EXPECT_EQ(frames.subset("test").size(), 7);
  size_t count = 0;
  for (const Video& video : frames.videos) count += video.segments.size();
  EXPECT_EQ(count, 526);
}

}  // namespace
}  // namespace fg
