
#include "data/video/decoder.h"
#include "data/video/image.h"
#include "data/video/recording.h"
#include "tests/support.h"
#include "tests/train/program.h"
#include "tests/web_server.h"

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

  // The video in another container, with 9 s of sound. The options apply to its pictures.
  Recording with_sound(const Recording& video, const Words& options, const std::string& name) const {
    const Outcome outcome =
        outcome_of(Words{"ffmpeg", "-v", "error", "-f", "lavfi", "-i", "sine=r=11025:d=9"} + options +
                   Words{"-i", video.path, folder / name});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return open_recording(folder / name);
  }

  static int64_t number_in(const Image& image) {
    int64_t number = 0;
    for (int bit = 0; bit < 8; ++bit) number += (image.rgb[3 * (128 * 16 + 16 * bit + 8)] > 127) << bit;
    return number;
  }

  static std::vector<int64_t> numbers_shown(const Recording& video, const std::vector<int64_t>& frames) {
    std::vector<int64_t> numbers;
    video.decode(frames, [&](int64_t, const Image& image) { numbers.push_back(number_in(image)); });
    return numbers;
  }

  static std::vector<int64_t> all_numbers(const Recording& video) {
    std::vector<int64_t> numbers;
    FrameReader frames(video, video.rate);
    while (const auto frame = frames.next()) numbers.push_back(number_in(*frame));
    return numbers;
  }

  const Scratch folder;
};

TEST_F(VideoFiles, KeepTheirFirstSizeAndTheirCountWhereTheSizeChanges) {
  const Words halves[] = {{"-vf", "trim=end_frame=100"},
                          {"-vf", "trim=start_frame=100,setpts=PTS-STARTPTS,scale=64:96"}};
  std::string joined;
  for (int i = 0; i < 2; ++i) {
    const Recording half = encode(text("half", i, ".avi"), "25", halves[i] + Words{"-c:v", "mjpeg"});
    joined += text("file '", half.path.string(), "'\n");
  }
  outcome_of({"ffmpeg", "-f", "concat", "-safe", "0", "-i", folder.write("list.txt", joined), "-c", "copy",
              folder / "both.mov"});
  const Recording video = open_recording(folder / "both.mov");

  std::vector<int64_t> all(200);
  std::iota(all.begin(), all.end(), 0);
  EXPECT_EQ(all_numbers(video), all);
  for (const std::vector<int64_t>& frames : {all, {90, 99, 100, 120}, {170, 180}}) {
    video.decode(frames, [&](int64_t frame, const Image& image) {
      ASSERT_EQ(image.width, 128);
      EXPECT_EQ(number_in(image), frame);
    });
  }
}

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

TEST_F(VideoFiles, AreFoundAgainWhenASeekLandsPastAKeyFrame) {
  const Recording video = encode("a.ts", "10", {"-c:v", "mpeg2video", "-g", "70", "-sc_threshold", "1e9"});
  for (const int64_t frame : {65, 135, 199}) {
    EXPECT_EQ(numbers_shown(video, {frame}), std::vector<int64_t>{frame});
  }
}

TEST_F(VideoFiles, LastAsLongAsTheirPictures) {
  const Recording video = encode("a.mkv", "25", {"-c:v", "ffv1", "-live", "1"});  // it states no duration
  EXPECT_EQ(video.frames, 200);
  for (const Recording& longer : {with_sound(video, {}, "b.flv"), with_sound(video, {}, "c.wmv")}) {
    EXPECT_NEAR(longer.frames, 200, 3) << longer.path;  // its sound begins a little earlier
    EXPECT_EQ(all_numbers(longer).back(), 199) << longer.path;
  }
  const Recording late = with_sound(video, {"-itsoffset", "0.4"}, "d.ts");
  EXPECT_EQ(numbers_shown(late, {late.frames - 1}), std::vector<int64_t>{199});

  std::filesystem::resize_file(folder / "b.flv", std::filesystem::file_size(folder / "b.flv") / 2);
  EXPECT_TRUE(
      contains(error_of([&] { all_numbers(open_recording(folder / "b.flv")); }), "b.flv is truncated"));
}

TEST_F(VideoFiles, ThatLostAStretchAreRefusedByEveryReader) {
  for (const Recording& video : {encode("a.mkv", "25", {"-c:v", "ffv1", "-cluster_time_limit", "400"}),
                                 encode("b.ts", "25", {"-c:v", "mpeg2video"})}) {
    std::string bytes = content_of(video.path);
    std::fill_n(&bytes[bytes.size() / 3], bytes.size() / 3, 0);
    folder.write(video.path.filename(), bytes);
    const std::string cause = video.path.string() + " is truncated or damaged from about 2.";
    EXPECT_TRUE(contains(error_of([&] { all_numbers(video); }), cause));
    EXPECT_TRUE(contains(error_of([&] { numbers_shown(video, {110}); }), cause));
  }
}

TEST_F(VideoFiles, ThatAreServedAreNotLive) {
  const std::string stated = content_of(encode("a.mkv", "25", {"-c:v", "ffv1"}).path);
  const std::string streamed = content_of(encode("b.ts", "25", {"-c:v", "mpeg2video"}).path);
  const std::string holed = streamed.substr(0, 188 * 150) + streamed.substr(188 * 250);
  const WebServer server([&](const std::string& path) {
    if (path == "/live") return "HTTP/1.0 200 OK\r\n\r\n" + holed;
    return http_answer(200, path == "/stated" ? stated
                            : path == "/cut"  ? stated.substr(0, stated.size() / 2)
                                              : streamed);
  });
  // Whether it is live, and how many of its frames stand in for lost ones.
  const auto read = [&](const std::string& path) {
    VideoStream stream(server.address() + path);
    FrameReader frames(&stream, 25);
    int lost = 0;
    while (frames.next()) lost += std::exchange(stream.lost_frames, false);
    return std::pair(stream.is_live(), lost);
  };
  EXPECT_EQ(read("/stated"), std::pair(false, 0));
  EXPECT_EQ(read("/streamed"), std::pair(false, 0));
  EXPECT_TRUE(contains(error_of([&] { read("/cut"); }), "is truncated"));
  const auto [is_live, lost] = read("/live");
  EXPECT_TRUE(is_live && lost > 25 && lost < 100) << lost;
}

TEST_F(VideoFiles, ThatFitTheCacheAreDecodedAtOnce) {
  outcome_of({"ffmpeg", "-f", "lavfi", "-i", "color=s=8x8:r=100:d=31", "-c:v", "rawvideo", folder / "a.avi"});
  FrameStore store(recordings_in(folder, "a"), 8, 3100 * (8 * 8 * 3 + 256));
  std::filesystem::remove(folder / "a.avi");
  EXPECT_EQ(store.get(0, {0, 1500}).size(), 2);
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

// Frames come ten a second. Each of `lines` is a time, or else a complaint.
std::optional<Damage> damage_in(const std::string& format, const Words& lines) {
  std::string log = "[info] Input #0, " + format + ", from 'a':\n";
  for (const std::string& line : lines) {
    log += text("[a @ 0x1] ", std::isdigit(line[0]) != 0 ? "[info] " : "[error] ", line, '\n');
  }
  DecodingLog read(0, 10);
  read.take_lines(log);
  return read.damage_by(0.3);
}

TEST(DecodingLog, TellsDamageFromAPauseAndFromAHarmlessComplaint) {
  EXPECT_FALSE(damage_in("flv", {"0", "0.1", "9"}));
  EXPECT_FALSE(damage_in("flv", {"0", "0.1", "mmco: unref short failure", "0.2", "0.3"}));
  EXPECT_FALSE(damage_in("mpegts", {"no frame!", "1.5", "1.6", "1.9"}));  // it begins between two key frames
  EXPECT_EQ(damage_in("flv", {"Packet mismatch", "0", "0.1", "9"}).value().to, 9);
  EXPECT_TRUE(damage_in("flv", {"Packet mismatch", "1.5"}));
  EXPECT_TRUE(damage_in("flv", {"0", "Packet mismatch"}));
  EXPECT_TRUE(damage_in("flv", {"0", "0.1", "corrupt decoded frame", "0.2", "0.3"}));
  EXPECT_TRUE(damage_in("mpegts", {"0", "0.1", "9"}));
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
