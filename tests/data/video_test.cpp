
#include "data/video/frames.h"
#include "data/video/pixels.h"
#include "tests/support.h"
#include "tests/train/program.h"

namespace fg {
namespace {

std::vector<Recording> recordings_in(const Scratch& folder, const std::string& name) {
  return open_recordings(folder / "", {{name, "", {}, {}}});
}

class VideoFiles : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_installed("ffmpeg")) GTEST_SKIP() << "needs ffmpeg";
  }

  // 200 frames. The number of each is written in its eight columns, in binary.
  Recording encode(const std::string& name, const std::string& rate, const Words& options) const {
    const Outcome outcome =
        outcome_of(Words{"ffmpeg", "-v", "error", "-f", "lavfi", "-t", "60", "-i",
                         "color=s=128x32:r=" + rate +
                             ",geq='255*mod(floor(N/pow(2,floor(X/16))),2)':128:128,trim=end_frame=200"} +
                   options + Words{folder / name});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return recordings_in(folder, Path(name).stem()).at(0);
  }

  static std::vector<int64_t> numbers_shown(const Recording& video, const std::vector<int64_t>& frames) {
    std::vector<int64_t> numbers;
    video.decode(frames, [&](int64_t, const Image& image) {
      numbers.push_back(0);
      for (int bit = 0; bit < 8; ++bit) {
        numbers.back() += (image.rgb[3 * (128 * 16 + 16 * bit + 8)] > 127) << bit;
      }
    });
    return numbers;
  }

  const Scratch folder;
};

TEST_F(VideoFiles, GiveExactlyTheFramesAskedFor) {
  Dice dice;
  for (const Recording& video :
       {encode("-a b;'$c'.MP4", "30000/1001", {"-c:v", "mpeg4", "-g", "40", "-bf", "2"}),
        encode("b.mkv", "25", {"-c:v", "ffv1"}), encode("c.avi", "30", {"-c:v", "mpeg4"}),
        encode("d.ts", "50", {"-c:v", "mpeg2video", "-g", "12"})}) {
    EXPECT_NEAR(video.frames, 200, 1) << video.path;
    const int64_t first = dice(70, 150);
    for (const auto& frames :
         std::vector<std::vector<int64_t>>{{0, 1, 2}, {first, first + dice(1, 20), 198}}) {
      EXPECT_EQ(numbers_shown(video, frames), frames) << video.path;
    }
  }
}

TEST_F(VideoFiles, AreSampledByTimestamp) {
  const Recording video = encode("a.mkv", "25", {"-vf", "select='not(between(n,100,119))'", "-c:v", "ffv1"});
  EXPECT_EQ(numbers_shown(video, {99, 100, 119, 120, 150}), (std::vector<int64_t>{99, 99, 99, 120, 150}));
}

TEST_F(VideoFiles, ThatAreBrokenAreNamed) {
  const Recording video = encode("cut.mp4", "30", {"-c:v", "mpeg4", "-movflags", "faststart"});
  std::filesystem::resize_file(video.path, std::filesystem::file_size(video.path) / 2);
  EXPECT_TRUE(contains(error_of([&] { FrameStore(recordings_in(folder, "cut"), 8, 1 << 20); }),
                       "cut.mp4 is truncated"));
  folder.write("text.mp4", "no video");
  EXPECT_TRUE(contains(error_of([&] { recordings_in(folder, "text"); }), "text.mp4 is not a readable video"));
  folder.write("more/text.avi", "no video");
  EXPECT_TRUE(contains(error_of([&] { recordings_in(folder, "text"); }), "Keep one"));
}

TEST_F(VideoFiles, TrainAlikeWithAnyCache) {
  encode("a.avi", "30", {"-c:v", "mpeg4"});
  folder.write(
      "a.json",
      R"({"a": {"subset": "train", "annotations": [{"segment": [3, 4], "label": "x"}, {"segment": [5, 6], "label": "y"}]}})");
  const auto train = [&](const std::string& cache) {
    return Words{"train",    "sgear",     "--annotations", folder / "a.json",
                 "--videos", folder / "", "--out",         folder / cache} +
           sets({"test_subset=none", "epochs=1", "shifts=0", "image_size=16", "cache_mb=" + cache});
  };
  result_of(train("1"));
  result_of(train("100"));
  EXPECT_TRUE(content_of(folder / "1/model.safetensors") == content_of(folder / "100/model.safetensors"));
  EXPECT_TRUE(contains(foregrad(train("2"), {"PATH=" + folder / ""}).err, "a.avi needs ffmpeg"));
}

TEST(FrameFolders, AreOrderedByNumberAndMayLackNone) {
  const Scratch folder;
  for (const int number : {9, 10, 11}) {
    folder.write(text("v/img_", number, ".PPM"),
                 text("P6 1 1 255\n", std::string(3, static_cast<char>(number + 40))));
  }
  EXPECT_EQ(FrameStore(recordings_in(folder, "v"), 1, 0).get(0, {0, 2}).at(2)->rgb[0], 51);
  folder.write("v/img_13.ppm", "P6 1 1 255\nabc");
  EXPECT_TRUE(contains(error_of([&] { recordings_in(folder, "v"); }), "none missing"));
  EXPECT_TRUE(contains(error_of([&] { recordings_in(folder, "w"); }), "no video file or folder of frames"));
}

TEST(Pixels, AreResizedFlippedAndCropped) {
  Image image{2, 4, {}};
  for (const int value : {0, 40, 80, 120, 100, 140, 180, 220}) image.rgb.insert(image.rgb.end(), 3, value);
  const auto first_row = [&](const View& view) {
    Tensor planes({3, view.crop, view.crop}, {});
    render(image, view, planes.mutable_data<float>());
    return 255 * slice(reshape(planes, {-1}), 0, 0, view.crop);
  };
  EXPECT_TRUE(near(first_row({2, 2, 0, 0.5}), {40, 80}));
  EXPECT_TRUE(near(first_row({2, 2, 0, 0, true}), {120, 80}));
  EXPECT_TRUE(near(first_row({4, 3, 0, 0}), {0, 10, 30}));
  EXPECT_TRUE(near(first_row({4, 3, 1, 1}), {115, 135, 145}));
  EXPECT_TRUE(near(first_row({4, 3, 0.5, 0.5}), {30, 50, 70}));  // offsets of 0.5 and 2.5 round to even
  EXPECT_EQ(shrink_towards(image, 1).rgb, (std::vector<uint8_t>{70, 70, 70, 150, 150, 150}));
}

TEST(Cache, DropsTheLeastRecentlyUsed) {
  Cache<int, int> cache(20);
  cache.insert(1, 10, 10);
  cache.insert(2, 20, 10);
  EXPECT_EQ(cache.find(1), 10);
  cache.insert(3, 30, 10);
  EXPECT_TRUE(cache.contains(1) && !cache.contains(2) && cache.contains(3));
}

}  // namespace
}  // namespace fg
