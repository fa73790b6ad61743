// <foregrad/run.h>, and the two examples in docs/examples, against `stream`.
#include <cmath>

#include "data/parse.h"
#include "data/stores/store.h"
#include "tests/train/program.h"
#include "train/foregrad_run.h"
#include "train/tasks/trained_model.h"

namespace fg {
namespace {

std::vector<Json> records_printed(const Outcome& outcome) {
  if (outcome.status != 0) throw Error("status ", outcome.status, ": ", outcome.err);
  std::vector<Json> records;
  for (const std::string& line : split_at(outcome.out, '\n')) {
    if (!line.empty()) records.push_back(Json::parse(line));
  }
  return records;
}

// Runs `command` with this file as its standard input, and with our foregrad on its PATH.
Outcome fed_with(const std::string& file, const Words& command) {
  return outcome_of(
      Words{"sh", "-c", R"(PATH=$1:$PATH; shift; "$@" < "$0")", file, fs::absolute(program()).parent_path()} +
      command);
}

std::vector<Words> live_examples() {
  return {{Path(program()).replace_filename("live")}, {"python3", "-B", "docs/examples/live.py"}};
}

// Two videos of 6 s at 10 frames a second. Every other second is an action, which has a colour of its own,
// and the last one lasts to the end.
struct ColouredVideos {
  static constexpr int64_t kWidth = 24, kHeight = 16, kFrames = 60;

  ColouredVideos() {
    std::string sheet = "video,start,end,label,subset\n", all;
    for (const std::string video : {"train", "test"}) {
      fs::create_directories(folder / ("videos/" + video));
      all.clear();
      for (int64_t i = 0; i < kFrames; ++i) {
        const std::string rgb = frame(i);
        folder.write(text("videos/", video, '/', i, ".ppm"),
                     text("P6 ", kWidth, ' ', kHeight, " 255\n", rgb));
        all += rgb;
      }
      for (const char* action : {",1,2,red,", ",3,4,green,", ",5,6,blue,"}) {
        sheet += text(video, action, video, '\n');
      }
    }
    folder.write("labels.csv", sheet);
    folder.write("frames.rgb", all);
  }

  std::string frame(int64_t number) {
    std::string rgb;
    for (int64_t i = 0; i < 3 * kWidth * kHeight; ++i) {
      const bool is_lit = number / 10 % 2 == 1 && i % 3 == number / 20;
      rgb += static_cast<char>(dice(0, 40) + (is_lit ? 200 : 0));
    }
    return rgb;
  }

  std::string train(const std::string& model, const Words& settings) const {
    result_of(Words{"train", model, "--annotations", folder / "labels.csv", "--videos", folder / "videos",
                    "--out", folder / "run"} +
              sets(Words{"folder_rate=10", "baseline=false"} + settings));
    return folder / "run";
  }

  const Scratch folder;
  Dice dice;
};

std::string rows_as_text(const Array& rows) {
  std::string lines;
  for (int64_t i = 0; i < rows.rows(); ++i) {
    for (const double value : rows.row(i)) lines += dump(value) + ',';
    lines.back() = '\n';
  }
  return lines;
}

struct LiveCase {
  std::string name, model;
  Words settings;
};

class LiveExamples : public testing::TestWithParam<LiveCase> {};

TEST_P(LiveExamples, GiveTheRecordsOfStream) {
  const ColouredVideos data;
  const Scratch& folder = data.folder;
  const std::string run = data.train(GetParam().model, GetParam().settings);
  const std::vector<Json> expected = records_printed(foregrad({"stream", run, folder / "videos/test"}));
  ASSERT_FALSE(expected.empty());
  for (const Words& example : live_examples()) {
    EXPECT_EQ(records_printed(fed_with(folder / "frames.rgb", example + Words{run, "24", "16", "10"})),
              expected);
  }

  TrainedRun trained(run);
  if (trained.row_width() == 0) {
    EXPECT_TRUE(contains(error_of([&] { trained.push_row({}); }), "reads frames"));
    return;
  }
  result_of(Words{"extract", "--videos", folder / "videos", "--out", folder / "rows", "--backbone", "light",
                  "--rate", dump(1 / trained.step_seconds())} +
            sets({"folder_rate=10"}));
  const std::string rows = folder.write("rows.csv", rows_as_text(read_npy(folder / "rows/test.npy")));
  for (const Words& example : live_examples()) {
    EXPECT_EQ(records_printed(fed_with(rows, example + Words{run})), expected);
  }
}

INSTANTIATE_TEST_SUITE_P(
    Every, LiveExamples,
    testing::Values(LiveCase{"hat", "hat", {"hidden_dim=8", "epochs=15", "lr=0.01", "step_seconds=0.25"}},
                    LiveCase{"sgear", "sgear", {"epochs=1", "dim=8", "tau_a=0.5", "step_seconds=0.25"}},
                    LiveCase{"sgear_on_frames",
                             "sgear",
                             {"tau_a=0.5", "epochs=1", "image_size=8", "patch_size=4", "dim=8",
                              "decoder_dim=8", "num_frames=3", "path=frames", "crop=2,0,16,16"}},
                    LiveCase{"linear_detection", "linear", {"step_seconds=0.25"}},
                    LiveCase{"linear_anticipation", "linear", {"task=anticipation", "step_seconds=0.25"}}),
    [](const auto& test) { return test.param.name; });

TEST(TrainedRun, OpensTheRunsOfEveryFormatAndCanRestart) {
  const Path features = files_in("tests/fixtures/format-1/features")[0];
  const Array rows = read_npy(features);
  for (const std::string name : {"format-1/hat", "format-1/sgear", "format-2/hat", "format-2/sgear"}) {
    const std::string folder = "tests/fixtures/" + name;
    const std::string expected = foregrad({"stream", folder, features}).out;
    TrainedRun run(folder);
    EXPECT_EQ(run.detects(), name.ends_with("hat"));
    run.push_row(rows.row(3));
    run.restart();
    std::string lines;
    for (int64_t i = 0; i <= rows.rows(); ++i) {
      for (const Record& record : i < rows.rows() ? run.push_row(rows.row(i)) : run.finish()) {
        lines += record.json + '\n';
        const Json json = Json::parse(record.json);
        const Json own = run.detects() ? Json{{"segment", {record.start, record.end}},
                                              {"label", record.labels.at(0)},
                                              {"score", record.scores.at(0)},
                                              {"gentime", record.time}}
                                       : Json{{"time", record.time},
                                              {"tau_a", record.start - record.time},
                                              {"labels", record.labels},
                                              {"scores", record.scores}};
        EXPECT_EQ(own, json);
        EXPECT_EQ(std::ranges::count(run.classes(), record.labels[0]), 1);
      }
    }
    EXPECT_FALSE(lines.empty()) << name;
    EXPECT_EQ(lines, expected) << name;
  }
}

TEST(TrainedRun, TakesTheFramesThatFfmpegTakesFromAFile) {
  if (!is_installed("ffmpeg")) GTEST_SKIP() << "needs ffmpeg";
  const Scratch folder;
  std::string levels;
  for (char level = 0; level < 61; ++level) levels.append(3, level);
  outcome_of(split_words("ffmpeg -f rawvideo -pix_fmt rgb24 -s 1x1 -r 30 -i") +
             Words{folder.write("levels", levels), "-c:v", "png", folder / "a.mov"});
  const TrainingSettings settings;
  for (const double rate : {15.0, 16.0, 5.0, 45.0}) {
    Values expected, taken;
    FrameReader file(open_recording(folder / "a.mov"), rate);
    while (const std::optional<Image> frame = file.next()) expected.push_back(frame->rgb[0]);
    RawFrames frames(settings, {rate, 0, [](Image frame, bool) { return Step{{}, std::move(frame)}; }}, 30);
    for (uint8_t level = 0; level < 61; ++level) {
      frames.add({1, 1, {level, level, level}});
      while (const std::optional<Step> step = frames.next(/*skipped=*/false)) {
        taken.push_back(step->frame.rgb[0]);
      }
    }
    EXPECT_EQ(taken, expected) << rate;
  }
}

TEST(TrainedRun, RefusesBadInputAndGoesOn) {
  const ColouredVideos data;
  const std::string folder = data.train("linear", {"step_seconds=0.25"});
  const auto error_on_opening = [&](const RunOptions& options) {
    return error_of([&] { const TrainedRun opened(folder, options); });
  };
  for (const double rate : {-1.0, 1e9, std::nan("")}) {
    EXPECT_TRUE(contains(error_on_opening({.frame_rate = rate}), "the frame rate is"));
  }
  EXPECT_TRUE(contains(error_on_opening({.set = {"lr=1"}}), "lr"));
  EXPECT_TRUE(contains(error_of([&] { TrainedRun(folder).push_frame({}, 1, 1); }), "frame_rate"));

  TrainedRun run(folder, {.frame_rate = 10});
  std::vector<float> row(run.row_width());
  EXPECT_TRUE(
      contains(error_of([&] { run.push_row(std::span(row).first(2)); }), "has 2 values; this model needs"));
  row[1] = NAN;
  EXPECT_TRUE(contains(error_of([&] { run.push_row(row); }), "column 1 is nan"));
  row[1] = 0;

  const std::string content = content_of(data.folder / "frames.rgb");
  const std::vector<uint8_t> bytes(content.begin(), content.end());
  constexpr size_t kBytes = size_t{3} * 24 * 16;
  std::string lines;
  for (size_t first = 0; first < bytes.size(); first += kBytes) {
    const auto rgb = std::span(bytes).subspan(first, kBytes);
    EXPECT_TRUE(
        contains(error_of([&] { run.push_frame(rgb, 24, 15); }), "has 1152 bytes, and 24x15 needs 1080"));
    EXPECT_TRUE(contains(error_of([&] { run.push_frame(rgb, -24, -16); }), "each side must be"));
    for (const Record& record : run.push_frame(rgb, 24, 16)) lines += record.json + '\n';
    EXPECT_TRUE(contains(error_of([&] { run.push_frame(rgb, 16, 24); }), "the first was 24x16"));
    EXPECT_TRUE(contains(error_of([&] { run.push_row(row); }), "began with frames"));
  }
  const std::vector<Record> last = run.finish();
  ASSERT_EQ(last.size(), 1);
  EXPECT_EQ(last[0].labels[0], "blue");
  EXPECT_EQ(lines + last[0].json + '\n', foregrad({"stream", folder, data.folder / "videos/test"}).out);

  EXPECT_TRUE(contains(error_of([&] { run.push_row(row); }), "the video has ended"));
  EXPECT_TRUE(contains(error_of([&] { run.push_frame({}, 1, 1); }), "the video has ended"));
  EXPECT_TRUE(contains(error_of([&] { run.finish(); }), "the video has ended"));

  EXPECT_TRUE(refused({"stream", folder, "-", "--frames", "24x16"}, "--rate 30"));
  EXPECT_TRUE(refused({"stream", folder, "-", "--frames", "any", "--rate", "10"}, "such as 640x480"));
  for (const Words& example : live_examples()) {
    const Outcome outcome = fed_with(data.folder / "frames.rgb", example + Words{folder, "23", "16", "10"});
    EXPECT_NE(outcome.status, 0);
    EXPECT_TRUE(contains(outcome.err, "ends within a frame"));
  }
}

}  // namespace
}  // namespace fg
