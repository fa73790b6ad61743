#include "data/labels/labels.h"
#include "data/stores/store.h"
#include "tests/train/program.h"
#include "train/model.h"
#include "train/sgear/inputs.h"

namespace fg {
namespace {

// Videos with no labels, and features that are never read.
class Clocks : public testing::Test {
 protected:
  void add(double rows, double seconds, const std::function<int64_t(int64_t)>& look_back = {}) {
    videos.push_back({text('v', videos.size()), "train", seconds, {}});
    features.emplace_back(static_cast<int64_t>(rows), 1, nullptr, look_back);
  }
  // As an extractor makes them.
  void add_videos(int count, double step, double window, int64_t longest) {
    for (int i = 0; i < count; ++i) {
      const double seconds = static_cast<double>(dice(600, 30 * longest)) / 30;
      add(std::floor((seconds - window) / step + 1e-9) + 1, seconds);
    }
  }
  std::string fault(double ahead = 0) {
    const DataPlaces places;
    const RowRequest request{.places = places, .ahead = ahead};
    return error_of([&] { set_clocks(request, features, videos, settings); });
  }
  void start_again() {
    videos.clear();
    features.clear();
    settings = {};
  }

  static int64_t whole(int64_t /*row*/) { return 0; }

  Dice dice;
  std::vector<Video> videos;
  std::vector<Array> features;
  TrainingSettings settings;
};

TEST_F(Clocks, FindTheStepAndTheWindowOfAnExtractor) {
  for (const auto& [step, window] : {std::pair(16, 16), {16, 32}, {4, 16}, {15, 120}, {1, 1}}) {
    start_again();
    add_videos(200, step / 30.0, window / 30.0, /*longest=*/600);
    EXPECT_EQ(fault(), kNothingThrown);
    EXPECT_NEAR(settings.step_seconds, step / 30.0, 1e-9);
    EXPECT_NEAR(settings.window_seconds, step == window ? 0 : window / 30.0, 1e-9);
    EXPECT_NEAR(videos[0].clock.seconds_at(1), window / 30.0, 1e-9);
  }
}

TEST_F(Clocks, TellAWindowFromTwoRatesInVideosOfTwoLengths) {
  for (const double seconds : {20, 30, 20, 30}) add(2 * seconds - 3, seconds);
  EXPECT_EQ(fault(), kNothingThrown);
  EXPECT_EQ(settings.window_seconds, 2);

  start_again();
  for (const double seconds : {10, 20, 10, 20, 20}) add(seconds * (seconds == 10 ? 25 : 30), seconds);
  EXPECT_TRUE(contains(fault(), "2 videos do not fit"));
}

TEST_F(Clocks, FindAWindowInVideosOfOneLengthOnlyFromTheStep) {
  for (int i = 0; i < 4; ++i) add(193, 100);
  settings.assign({"step_seconds=0.5"});
  EXPECT_EQ(fault(), kNothingThrown);
  EXPECT_EQ(settings.window_seconds, 4);

  start_again();
  for (int i = 0; i < 4; ++i) add(200, 100);
  settings.assign({"step_seconds=0.47"});
  EXPECT_TRUE(contains(fault(), "implies 0.5"));
}

TEST_F(Clocks, TakeRoundedDurationsAndOneLongVideoAmongClips) {
  add_videos(40, 1.0 / 30, 1.0 / 30, /*longest=*/60);
  for (Video& video : videos) video.duration = std::round(*video.duration);
  EXPECT_EQ(fault(), kNothingThrown);
  EXPECT_NEAR(settings.step_seconds, 1.0 / 30, 1e-4);

  start_again();
  add_videos(100, 2, 2, /*longest=*/25);
  add(3600, 7201);
  EXPECT_EQ(fault(), kNothingThrown);
  EXPECT_EQ(settings.step_seconds, 2);
}

TEST_F(Clocks, StretchNoVideoUnlessAsked) {
  for (const double rows : {200, 200, 200, 197, 200}) add(rows, 100);
  EXPECT_EQ(fault(), kNothingThrown);
  EXPECT_EQ(videos[3].clock.step, 0.5);

  add(160, 100);
  EXPECT_TRUE(contains(fault(), "1 video do not fit the duration: \"v5\" (160 rows last 80 s, not 100)"));
  settings.assign({"stretch_rows=true"});
  EXPECT_EQ(fault(), kNothingThrown);
  EXPECT_EQ(videos[5].clock.step, 0.625);
}

TEST_F(Clocks, NameTheVideosAtAnotherRate) {
  for (int i = 0; i < 10; ++i) add(i % 5 == 1 ? 100 : 120, 20);
  EXPECT_TRUE(contains(fault(), "2 videos do not fit the duration: \"v1\""));
}

TEST_F(Clocks, OfHatsRecipesFollowTheAuthors) {
  for (const ModelKind& kind : models()) {
    for (const Recipe& recipe : kind.recipes) {
      EXPECT_EQ(std::ranges::count(recipe.confirmed, "stretch_rows=true"), kind.name == "hat") << recipe.name;
    }
  }
}

TEST_F(Clocks, OfADatabaseFollowItsDurations) {
  const double for_clips = 1;  // seconds ahead
  for (const double rate : {60, 25}) {
    start_again();
    for (const double seconds : {20, 31, 40}) add(rate * seconds, seconds, whole);
    EXPECT_EQ(fault(), kNothingThrown);
    EXPECT_EQ(settings.step_seconds, 1 / rate);
  }
  add(20 * 30, 30, whole);
  EXPECT_TRUE(contains(fault(for_clips), "\"v3\""));

  start_again();  // a selection of frames, which stops early
  for (int i = 0; i < 3; ++i) add(750, 30, [](int64_t row) { return row % 100 < 50 ? -1 : 0; });
  EXPECT_EQ(fault(for_clips), kNothingThrown);
  EXPECT_EQ(settings.step_seconds, 1.0 / 30);
}

TEST_F(Clocks, RefuseLabelsInAnotherUnit) {
  const auto fault_at = [&](double scale) {
    videos.assign(3, {"v", "train", 100, {}, "", {}, Clock::every(0.5)});
    for (Video& video : videos) {
      for (int i = 0; i < 9; ++i) video.segments.push_back({scale * (10 * i + 3), scale * (10 * i + 7), "a"});
    }
    videos[0].segments.push_back({500, 501, "a"});
    if (scale < 1) videos[0].segments.pop_back();
    return error_of([&] { require_labels_in_time(videos, settings); });
  };
  EXPECT_EQ(fault_at(1), kNothingThrown);
  EXPECT_TRUE(contains(fault_at(10), "25 of 28 segments lie outside"));
  EXPECT_TRUE(contains(fault_at(1.5), "lie outside"));
  EXPECT_TRUE(contains(fault_at(1.0 / 60), "in the first 1.4% of their videos"));
  EXPECT_EQ(fault_at(0.1), kNothingThrown);
  settings.labels = {.time_unit = "frames_from_0", .label_rate = 10, .inherited = {"time_unit"}};
  EXPECT_TRUE(contains(fault_at(0.1), "as in training"));
}

TEST_F(Clocks, RefuseOneVideoWhoseLabelsLieOutsideIt) {
  const auto fault_of = [&](const std::vector<double>& starts) {
    videos.assign(3,
                  {"v", "test", 100, {{1, 5, "a"}, {41, 45, "a"}, {81, 85, "a"}}, "", {}, Clock::every(1)});
    videos[0].segments.clear();
    for (const double start : starts) videos[0].segments.push_back({start, start + 4, "a"});
    return error_of([&] { require_labels_in_time(videos, settings); });
  };
  EXPECT_TRUE(contains(fault_of({30, 1200, 2400}), "the labels of 1 video"));  // frame numbers
  EXPECT_TRUE(contains(fault_of({101, 141, 181}), "the labels of 1 video"));   // after another video
  EXPECT_EQ(fault_of({50, 200, 400}), kNothingThrown);                         // as in THUMOS'14
}

// Row 22 covers 11 s to 14 s, and is the last that is over a second before the action.
TEST(LongRows, ShowSgearNothingAfterItsWindow) {
  const sgear::Track track{{"v", "test", 20, {{15, 19, "a"}}}, 35, Clock::every(0.5, 3)};
  const auto clips = sgear::cut_clips({&track, 1}, ClassNumbers(std::vector{ActionClass{"a", "a"}}), {});
  EXPECT_EQ(clips.at(0).frames.back(), 22);
}

TEST(MissingFrames, AreRefusedEvenInAPartOfAClip) {
  const Array rows(100, 1, nullptr, [](int64_t row) { return row == 10 ? -1 : 0; });
  const Dataset media{{{"v", "test", {}, {}}}, {rows}};
  const std::vector<sgear::Clip> clips = {{0, {10, 40}}};
  EXPECT_TRUE(contains(error_of([&] { report_missing_rows(media, clips); }), "no frame 11 of \"v\""));
}

class OneClock : public testing::Test {
 protected:
  OneClock() {
    write_synthetic_videos(folder / "", {.train_videos = 3, .test_videos = 1, .steps = 60, .width = 9});
  }

  void train(const std::string& model, const std::string& run, const Words& more) const {
    const Words size = model == "hat" ? sets({"hidden_dim=8", "history_len=6", "postprocess=nms"})
                                      : sets({"decoder_dim=8", "decoder_depth=1", "num_frames=3"});
    result_of(Words{"train", model, "--annotations", annotations, "--features", features, "--out",
                    folder / run, "--set", "epochs=1"} +
              size + more);
  }
  Json predicted(const std::string& run, const Words& more = {}) const {
    result_of(Words{"predict", folder / run, video, "--out", folder / "p.json", "--overwrite"} + more);
    return read_json(folder / "p.json")["results"]["video4"];
  }

  const Scratch folder;
  const std::string annotations = folder / "annotations.json", features = folder / "features";
  const std::string video = features + "/video4.npy";
};

TEST_F(OneClock, ServesTrainingAndPredictWithLongRows) {
  std::vector<Video> videos = read_labels(annotations).videos;
  for (Video& one : videos) one.duration = one.duration.value() + 1.5;
  videos[3].duration = videos[3].duration.value() + 0.4;
  write_annotations(annotations, videos);

  train("hat", "hat", sets({"step_seconds=0.5"}));
  EXPECT_EQ(read_json(folder / "hat/config.json")["settings"]["window_seconds"], 2);
  const Json tested = read_json(folder / "hat/predictions.json")["results"]["video4"];
  const Json live = predicted("hat"), early = predicted("hat", sets({"window_seconds=0"}));
  for (const char* place : {"/0/segment/0", "/0/segment/1", "/0/gentime"}) {
    const auto at = [&](const Json& records) { return records.at(Json::json_pointer(place)).get<double>(); };
    EXPECT_NEAR(at(live), at(tested), 1e-3);
    EXPECT_NEAR(at(live), at(early) + 1.5, 1e-3);
  }

  train("sgear", "sgear", sets({"step_seconds=0.5", "frame_rate=2"}));
  EXPECT_EQ(predicted("sgear").at(0)["time"], 2);
}

TEST_F(OneClock, RefusesFeaturesThatWereExtractedInAnotherWay) {
  const auto describe = [&](const char* extractor, double step) {
    write_json(
        features + "/extractor.json",
        {{"format_version", 1}, {"extractor", extractor}, {"motion_cues", true}, {"step_seconds", step}});
  };
  describe("light", 0.5);
  train("sgear", "run", {});
  EXPECT_FALSE(predicted("run").empty());
  const Words predict = {"predict", folder / "run", video, "--out", folder / "q.json"};
  describe("light", 0.25);
  for (const Words& command : {predict, {"stream", folder / "run", video}, {"eval", folder / "run"}}) {
    EXPECT_TRUE(refused(command, "step_seconds is 0.25"));
  }
  describe("some/vit", 0.5);
  EXPECT_TRUE(refused(predict, "extractor is \"some/vit\""));
}

}  // namespace
}  // namespace fg
