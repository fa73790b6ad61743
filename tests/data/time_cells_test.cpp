// The units and the marks in a spreadsheet's times.
#include "data/labels/labels.h"
#include "tests/support.h"

namespace fg {
namespace {

// The start and end of each segment.
Values times_in(const std::string& content, const LabelOptions& options = {}) {
  const Annotations annotations = read_labels(Scratch().write("s.csv", content), options);
  Values times;
  for (const Segment& segment : annotations.videos[0].segments) {
    times.insert(times.end(), {segment.start, segment.end});
  }
  return times;
}

std::string time_fault(const std::string& content, const LabelOptions& options = {}) {
  return error_of([&] { times_in(content, options); });
}

TEST(TimeUnits, AreWordsOfTheirOwnInAHeading) {
  const auto under = [](const std::string& start, const std::string& end) {
    return times_in(text("video,", start, ',', end, ",label\nv,3,6,x\n"),
                    {.columns = text("start:", start, ",end:", end)});
  };
  const Values seconds = {3, 6}, minutes = {180, 360}, milliseconds = {0.003, 0.006};
  EXPECT_EQ(under("tmin", "tmax"), seconds);
  EXPECT_EQ(under("t_min", "t_max"), seconds);
  EXPECT_EQ(under("Min time", "Max time"), seconds);
  EXPECT_EQ(under("from items", "keyframe"), seconds);
  EXPECT_EQ(under("Von (min)", "Bis (min)"), minutes);
  EXPECT_EQ(under("vonMs", "bisMs"), milliseconds);
  EXPECT_EQ(under("ms_von", "ms_bis"), milliseconds);
  EXPECT_EQ(under("Von [ms]", "Bis"), milliseconds);
  EXPECT_EQ(under("Von - ss.msec", "Bis - ss.msec"), seconds);
  EXPECT_EQ(under("Von (h)", "Bis (h)"), (Values{10800, 21600}));
}

TEST(TimeUnits, OfASegmentsDurationFollowItsStart) {
  const Values expected = {1, 3.5};
  EXPECT_EQ(times_in("video,start (ms),duration,label\nv,1000,2500,x\n"), expected);
  EXPECT_EQ(times_in("video,start,duration,label\nv,1000,2500,x\n", {.time_unit = "ms"}), expected);
  EXPECT_EQ(
      times_in("video,start,duration,label\nv,3,5,x\n", {.time_unit = "frames_from_1", .label_rate = 2}),
      expected);
  EXPECT_EQ(times_in("video,start_ms,end_ms,duration,label\nv,1000,3500,2500,x\nv,4000,5000,1000,x\n"),
            (Values{1, 3.5, 4, 5}));
}

TEST(TimeUnits, ThatWereMeantForAnotherFileYieldToItsHeadings) {
  const std::string content = "video,start (s),end (s),label\nv,3,6,x\n";
  const LabelOptions of_a_run = {
      .columns = "start:Von,end:Bis", .time_unit = "ms", .inherited = {"columns", "time_unit"}};
  EXPECT_EQ(times_in(content, of_a_run), (Values{3, 6}));
  EXPECT_TRUE(contains(time_fault(content, {.time_unit = "ms"}), "has the unit s"));
  EXPECT_TRUE(contains(error_of([] { read_labels("tests/golden/annotations.json", {.time_unit = "ms"}); }),
                       "Leave time_unit out"));
}

TEST(TimeUnits, RefuseARateThatNothingUses) {
  EXPECT_TRUE(contains(time_fault("video,start,end,label\nv,3,6,x\n", {.label_rate = 30}),
                       "no time is read as a frame"));
}

TEST(TimesOfBoris, CountFromTheStartOfEachFile) {
  const std::string headings = "Observation id,Time offset (s),Behavior,Start (s),Stop (s),Media file name\n";
  EXPECT_EQ(times_in(headings + "day,30,x,32,37.5,a.mp4\n"), (Values{2, 7.5}));
  EXPECT_TRUE(
      contains(time_fault(headings + "day,0,x,3,9,a.mp4\nday,0,x,65,72,b.mp4\n"), "2 files in a row"));
}

TEST(TimeMarks, GroupThousandsWhereTheFileShowsIt) {
  const std::string commas = "video,start,end,label\n";
  EXPECT_EQ(times_in(commas + "v,950,\"1,200\",x\n"), (Values{950, 1200}));
  EXPECT_EQ(times_in(commas + "v,\"1,100\",\"1,200.5\",x\n"), (Values{1100, 1200.5}));
  EXPECT_EQ(times_in("video,start_ms,end_ms,label\nv,\"1,500\",\"12,500\",x\n"), (Values{1.5, 12.5}));
  EXPECT_EQ(times_in("video;start_ms;end_ms;label\nv;1.500;1.200.000;x\n"), (Values{1.5, 1200}));
  EXPECT_EQ(times_in("video;start;end;label\nv;1'100;1.200,5;x\n"), (Values{1100, 1200.5}));
}

TEST(TimeMarks, AreDecimalWhereTheFileShowsIt) {
  EXPECT_EQ(times_in("video,start,end,label\nv,1,1.250,x\n"), (Values{1, 1.25}));
  EXPECT_EQ(times_in("video,start,end,label\nv,\"1,250\",\"2,5\",x\n"), (Values{1.25, 2.5}));
  EXPECT_EQ(times_in("video;start;end;label\nv;1,250;12,500;x\n"), (Values{1.25, 12.5}));
}

TEST(TimeMarks, AreRefusedWhereItDoesNot) {
  for (const char* content : {"video,start,end,label\nv,\"1,100\",\"1,200\",x\n",
                              "video;start;end;label\nv;5;9;x\nv;1,100;1,200;x\n",
                              "video;start;end;label\nv;950;990;x\nv;1.100;1.200;x\n"}) {
    EXPECT_TRUE(contains(time_fault(content), "may be thousands")) << content;
  }
  EXPECT_TRUE(contains(time_fault("video;start;end;label\nv;1;1,2,3;x\n"), "must be a time"));
}

}  // namespace
}  // namespace fg
