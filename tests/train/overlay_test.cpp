// Records drawn on a video, checked by the pixels of the result.
#include "train/overlay/overlay.h"

#include "data/labels/labels.h"
#include "data/parse.h"
#include "data/video/decoder.h"
#include "tests/train/program.h"
#include "train/model.h"

namespace fg {
namespace {

std::span<const uint8_t> pixel_at(const Image& image, int64_t x, int64_t y) {
  return std::span(image.rgb).subspan(3 * (y * image.width + x), 3);
}

bool is_white_at(const Image& image, int64_t x, int64_t y) {
  return std::ranges::min(pixel_at(image, x, y)) > 190;
}

bool is_coloured_at(const Image& image, int64_t x, int64_t y) {
  const auto [least, most] = std::ranges::minmax(pixel_at(image, x, y));
  return most - least > 50;
}

// On a grey picture, the right edge of the caption in this row, or 0 if there is none.
int64_t caption_edge(const Image& image, int64_t row) {
  int64_t x = image.width - 1;
  while (x > 0 && !is_coloured_at(image, x, 10 + 34 * row)) --x;
  return x;
}

std::vector<Image> pictures_in(const Path& video) {
  FrameReader reader(open_recording(video), 10);
  std::vector<Image> frames;
  while (std::optional<Image> frame = reader.next()) frames.push_back(std::move(*frame));
  return frames;
}

class Overlays : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_installed("ffmpeg")) GTEST_SKIP() << "needs ffmpeg";
    model->classes = {{"a", ""}, {"b", ""}};
  }

  // 2 s that are black, and white from 1 s on.
  std::string film(const std::string& name, const std::string& options) const {
    const Outcome outcome = outcome_of(
        split_words("ffmpeg -v error -f lavfi -i color=black:s=64x48:r=10:d=2,negate=enable=gte(t\\,1) " +
                    options) +
        Words{as_input(folder / name)});
    if (outcome.status != 0) throw Error(outcome.err);
    return folder / name;
  }

  static Json found(double start, double end, const std::string& label, double score = 0.9) {
    return record_of({{start, end, label}, score, end});
  }

  std::vector<Image> drawn(const Path& video, const Json& records) const {
    Overlay({video}).write(records, *model, out);
    return pictures_in(out);
  }

  const Scratch folder;
  const std::string out = folder / "-it's: a, [b].mp4";
  const std::unique_ptr<Model> model = model_named("linear").make();
};

TEST_F(Overlays, CaptionsAndThePlayHeadKeepTheTimeOfTheModel) {
  const std::string sound = "-f lavfi -i sine=d=2.5 ";
  for (const std::string& video :
       {film("sound first.ts", sound + "-vf setpts=PTS+0.5/TB -vsync passthrough -c:v libx264 -bf 0"),
        film("uneven.mkv", sound + "-vf select=not(between(n\\,3\\,8)) -vsync vfr -output_ts_offset 7")}) {
    const std::vector<Image> seen = pictures_in(video),
                             frames = drawn(video, Json::array({found(1, 1.5, "a")}));
    ASSERT_EQ(frames.size(), seen.size()) << video;
    int64_t play_head = 0;
    for (size_t i = 0; i < frames.size(); ++i) {
      EXPECT_EQ(is_white_at(frames[i], 320, 240), is_white_at(seen[i], 32, 24)) << video << ", frame " << i;
      EXPECT_EQ(caption_edge(frames[i], 0) > 0, i >= 10 && i < 15) << video << ", frame " << i;
      const int64_t before = play_head;
      while (play_head < 639 && !is_white_at(frames[i], play_head, 487)) ++play_head;
      EXPECT_GT(play_head, before + 20);
      EXPECT_EQ(is_coloured_at(frames[0], play_head + 15, 498), i >= 10 && i < 15)
          << video << ", frame " << i;
    }
    EXPECT_TRUE(contains(outcome_of({"ffprobe", as_input(out)}).err, "Audio: aac"));
  }
}

TEST_F(Overlays, APictureKeepsTheShapeThatAPlayerGivesIt) {
  const Image wide = drawn(film("wide pixels.mkv", "-t 0.2 -vf scale=33:47,setsar=94/33 -c:v ffv1"), {})[0];
  EXPECT_EQ(std::pair(wide.width, wide.height), std::pair(int64_t{640}, int64_t{320 + 60}));
  const Canvas huge(7680, 4320), sliver(10, 1000);
  EXPECT_EQ(huge.picture_height, 1080);
  EXPECT_GE(sliver.width, 400);
}

// Taken as tags, these would shorten the first caption, or break it into two lines.
TEST_F(Overlays, LabelsStayText) {
  const Words labels = {"x", "x{\\fs1}", "x\\N\\N", "x\n\n", "x\\{i}", "x'\"<=:%{n}\u00e9"};
  Json records = Json::array();
  for (size_t i = 0; i < labels.size(); ++i) {
    model->classes.push_back({labels[i], ""});
    records.push_back(found(0.1 * static_cast<double>(i), 0.1 * static_cast<double>(i + 1), labels[i]));
  }
  const std::vector<Image> frames = drawn(film("short.mp4", "-t 0.6"), records);
  for (size_t i = 1; i < labels.size(); ++i) {
    EXPECT_GT(caption_edge(frames[i], 0), caption_edge(frames[0], 0) + 25) << labels[i];
    EXPECT_EQ(caption_edge(frames[i], 1), 0) << labels[i];
  }
}

TEST_F(Overlays, OverlapsStackAndWeakDetectionsAreLeftOut) {
  model->settings().report_threshold = 0.5;
  const Json records = {found(-1, 0.2, "a"), found(0, 0.2, "a"), found(0.1, 9, "b"), found(0, 1, "b", 0.4),
                        found(5, 6, "a")};
  EXPECT_EQ(captions_of(records, *model, 0.3).size(), 3);
  const std::vector<Image> frames = drawn(film("short.mp4", "-t 0.3"), records);
  for (size_t i = 0; i < 3; ++i) {
    EXPECT_GT(caption_edge(frames[i], 0), 0);
    EXPECT_EQ(caption_edge(frames[i], 1) > 0, i == 1);
  }
}

TEST_F(Overlays, APredictionLastsUntilTheNext) {
  model->settings().task = kAnticipation;
  const auto prediction = [](double time, const std::string& label) {
    return Json{{"time", time}, {"labels", Words{label, "c"}}, {"scores", {0.874, 0.1}}};
  };
  const std::vector<Caption> captions = captions_of({prediction(1, "a"), prediction(2, "b")}, *model, 2.5);
  ASSERT_EQ(captions.size(), 2);
  EXPECT_EQ(captions[0].before + captions[0].label + captions[0].after, "in 1 s: a 87%");
  EXPECT_EQ((Values{captions[0].start, captions[0].end, captions[1].end}), (Values{1, 2, 2.5}));
}

TEST_F(Overlays, PredictWritesOneVideoOrSaysWhyNot) {
  fs::create_directory(folder / "videos");
  fs::create_directory(folder / "it's: a, [temp]");
  const std::string video = film("videos/a.mp4", ""), other = film("videos/b.mp4", "");
  const std::string labels =
      folder.write("labels.csv", "video,start,end,label,subset\na,1,2,x,train\nb,1,2,x,test\n");
  const std::string run = folder / "run";
  result_of({"train", "linear", "--annotations", labels, "--videos", folder / "videos", "--out", run});
  const Words predict = {"predict", run, video, "--out", out};

  EXPECT_TRUE(refused({"predict", run, video, "--out", video, "--overwrite"}, "both read and written"));
  EXPECT_TRUE(refused({"predict", run, video, other, "--out", out}, "shows one video, and there are 2"));
  EXPECT_TRUE(refused({"predict", run, folder.write("a.npy", "x"), "--out", out}, "is not a video file"));
  const std::string no_fonts = folder.write("fonts.conf", "<fontconfig/>");
  EXPECT_TRUE(contains(foregrad(predict, {"FONTCONFIG_FILE=" + no_fonts}).err, "finds no font"));

  // An ffmpeg that lacks something, or that fails once it has begun to write.
  const auto error_with = [&](const std::string& script) {
    fs::permissions(folder.write("ffmpeg", "#!/bin/sh\nPATH=${PATH#*:}\n" + script), fs::perms::owner_all);
    return foregrad(predict, {text("PATH=", folder / "", ':', environment_variable("PATH", ""))}).err;
  };
  EXPECT_TRUE(contains(error_with(R"(ffmpeg "$@" | grep -v ' ass ')"), "lacks the filter ass"));
  EXPECT_TRUE(contains(error_with(R"(ffmpeg "$@" | grep -v ' libx264 ')"), "lacks the encoder libx264"));
  EXPECT_TRUE(
      contains(error_with(R"(ffmpeg "$@"; case "$*" in *faststart*) echo Error writing trailer >&2; esac)"),
               "could not draw"));
  EXPECT_TRUE(files_in(folder / "", "mp4 partial").empty());

  EXPECT_TRUE(contains(foregrad(predict, {"TMPDIR=" + folder / "it's: a, [temp]"}).out, "Wrote 1 detection"));
  EXPECT_TRUE(fs::is_empty(folder / "it's: a, [temp]"));
  const std::vector<Image> frames = pictures_in(out);
  EXPECT_EQ(caption_edge(frames.at(2), 0), 0);
  EXPECT_GT(caption_edge(frames.at(15), 0), 0);
}

}  // namespace
}  // namespace fg
