// What every row of the table of models must do, for each of its tasks. A new model is tested here unasked.
#include "data/labels/labels.h"
#include "tests/train/program.h"
#include "train/model.h"

namespace fg {
namespace {

struct ModelAndTask {
  std::string model, task;
  bool chooses_task = true;
};

std::vector<ModelAndTask> models_and_tasks() {
  std::vector<ModelAndTask> all;
  for (const ModelKind& kind : models()) {
    const std::vector<std::string> tasks = kind.make()->settings().tasks;
    for (const std::string& task : tasks) all.push_back({kind.name, task, tasks.size() > 1});
  }
  return all;
}

class ModelRuns : public testing::TestWithParam<ModelAndTask> {
 protected:
  ModelRuns() {
    write_synthetic_videos(folder / "", {.train_videos = 4, .test_videos = 2, .steps = 60, .width = 8});
  }

  Words data() const {
    return {"--annotations", folder / "annotations.json", "--features", folder / "features"};
  }
  Words choice() const {
    return Words{GetParam().model} + (GetParam().chooses_task ? sets({"task=" + GetParam().task}) : Words());
  }
  Words train(const std::string& run) const {
    return Words{"train"} + choice() + data() + Words{"--out", folder / run} +
           sets({"epochs=3", "batch_size=32"});
  }
  const char* score() const { return GetParam().task == kDetection ? "average_map" : "top1"; }

  const Scratch folder;
};

TEST_P(ModelRuns, CheckLabelsAlone) {
  const Words check = Words{"check"} + choice() + Words{"--annotations", folder / "annotations.json"};
  EXPECT_EQ(result_of(check)["num_videos"], 6);
  EXPECT_TRUE(refused(check + sets({"keep_epoch=best_val"}), "needs val_subset"));
}

TEST_P(ModelRuns, ThroughEveryCommand) {
  const Json trained = result_of(train("run"));
  EXPECT_EQ(result_of({"eval", folder / "run"})[score()], trained["test"][score()]);

  EXPECT_EQ(result_of(train("stopped") + Words{"--max-steps", "2"})["finished"], false);
  result_of({"train", "--resume", folder / "stopped"});
  EXPECT_TRUE(content_of(folder / "stopped/model.safetensors") ==
              content_of(folder / "run/model.safetensors"));

  const std::string video = folder / "features/video6.npy";
  result_of({"predict", folder / "run", video, "--out", folder / "found.json"});
  const Json found = read_json(folder / "found.json");
  std::string lines;
  for (const Json& record : found["results"]["video6"]) lines += dump(record) + '\n';
  EXPECT_EQ(foregrad({"stream", folder / "run", video}).out, lines);

  result_of({"report", folder / "run"});
  EXPECT_TRUE(contains(content_of(folder / "run/report.html"), text("\"task\":\"", GetParam().task, '"')));
}

TEST_P(ModelRuns, KeepTheClassesThatTheyKnow) {
  const Words brief = sets({"epochs=1", "baseline=false"});
  result_of(train("first") + brief);

  // The first class gives way to a new one, which comes last.
  const std::string first = read_json(folder / "first/config.json")["classes"][0];
  std::vector<Video> videos = read_labels(folder / "annotations.json").videos;
  for (Video& video : videos) {
    for (Segment& segment : video.segments) {
      if (segment.label == first) segment.label = "zest";
    }
  }
  videos[0].segments[0].label = "zip";
  write_annotations(folder / "annotations.json", videos);
  result_of(train("second") + brief + Words{"--init", folder / "first", "--max-steps", "1"} + sets({"lr=0"}));

  const TensorMap before = read_safetensors(folder / "first/model.safetensors").group();
  int compared = 0;
  for (const auto& [name, x] : read_safetensors(folder / "second/model.safetensors").group()) {
    const bool still_learns =  // these have rates of their own
        name.ends_with("bias") || name.starts_with("history_unit.") ||
        name.starts_with("classifiers.linear") || name.starts_with("classifiers.step");
    if (x.shape() == before.at(name).shape() || still_learns) continue;
    EXPECT_EQ(slice(x, 0, 0, 3).values(), slice(before.at(name), 0, 1, 3).values()) << name;
    ++compared;
  }
  EXPECT_GT(compared, 0);
}

INSTANTIATE_TEST_SUITE_P(Every, ModelRuns, testing::ValuesIn(models_and_tasks()),
                         [](const auto& test) { return test.param.model + '_' + test.param.task; });

TEST(LinearModel, FindsActionsThatAreRare) {
  const Scratch folder;
  fs::create_directory(folder / "features");
  std::string sheet = "video,start,end,label,subset\n";
  for (int i = 0; i < 4; ++i) {
    const Tensor action = 2 * ones({4, 1}) + 0.1 * normal({4, 1});
    const Tensor signal = concat({0.1 * normal({500, 1}), action, 0.1 * normal({996, 1})}, 0);
    write_npy(folder / text("features/v", i, ".npy"),
              concat({signal + 0.4 * normal({1500, 1}), normal({1500, 3})}, 1));
    sheet += text('v', i, ",500,504,blink,", i < 3 ? "train\n" : "test\n");
  }
  const auto score_with = [&](const Words& more) {
    return result_of(Words{"train", "linear", "--annotations", folder.write("sheet.csv", sheet), "--features",
                           folder / "features", "--out", folder / "run", "--overwrite"} +
                     sets({"step_seconds=1"}) + more)["test"]["average_map"];
  };
  EXPECT_GT(score_with({}), 0.5);
  EXPECT_EQ(score_with(sets({"weight_decay=0.04"})), 0);
}

TEST(Thresholds, OfAClassComeFromHeldOutVideosAndYieldToAGivenOne) {
  const Scratch folder;
  write_synthetic_videos(folder / "", {.train_videos = 6, .test_videos = 1, .steps = 900, .width = 8});
  const std::string run = folder / "run";
  result_of(Words{"train", "linear", "--annotations", folder / "annotations.json", "--features",
                  folder / "features", "--out", run} +
            sets({"epochs=2"}));
  Json config = read_json(run + "/config.json");
  Json& by_class = config["thresholds"]["by_class"];
  ASSERT_FALSE(by_class.empty());
  const Json chosen = result_of({"eval", run});
  EXPECT_NEAR(chosen["f1"], chosen["promised"]["f1"], 0.2);

  const std::string silenced = by_class.begin().key();
  by_class[silenced] = 1;
  write_json(run + "/config.json", config);
  const Words stream = {"stream", run, folder / "features/video7.npy", "--confident"};
  EXPECT_FALSE(contains(foregrad(stream).out, silenced));
  EXPECT_TRUE(contains(foregrad(stream + sets({"report_threshold=0.05"})).out, silenced));
  EXPECT_LT(result_of({"eval", run})["recall"], chosen["recall"]);
  const Json given = result_of({"eval", run, "--set", "report_threshold=0.1"});
  for (const char* key : {"precision", "recall", "f1"}) EXPECT_EQ(given[key], given["thresholds"][1][key]);
}

TEST(Thresholds, OfVotingAreNotTakenForOtherSettings) {
  const Scratch folder;
  write_synthetic_videos(folder / "", {.train_videos = 5, .test_videos = 1, .steps = 60, .width = 4});
  const std::string run = folder / "run";
  result_of(Words{"train", "hat", "--annotations", folder / "annotations.json", "--features",
                  folder / "features", "--out", run} +
            sets({"epochs=1", "hidden_dim=8", "baseline=false"}));
  EXPECT_TRUE(result_of({"eval", run})["promised"].is_object());
  EXPECT_TRUE(result_of({"eval", run, "--set", "max_delay=0"})["promised"].is_null());
  const Words offline =
      Words{"predict", run, folder / "features/video6.npy", "--out", folder / "found.csv", "--confident"} +
      sets({"postprocess=nms"});
  EXPECT_TRUE(refused(offline, "report_threshold=X"));
  EXPECT_EQ(foregrad(offline + sets({"report_threshold=0.1"})).status, 0);
}

class LinearRuns : public ModelRuns {};

TEST_P(LinearRuns, LearnWithNoSettings) {
  write_synthetic_videos(folder / "", {.train_videos = 8, .test_videos = 3, .steps = 150, .width = 16});
  EXPECT_EQ(result_of(Words{"check"} + choice() + data())["passed"], true);
  const Json trained = result_of(Words{"train"} + choice() + data() + Words{"--out", folder / "run"});
  EXPECT_GT(trained["test"][score()], 0.5);  // twice what guessing among four classes gives
}

TEST_P(LinearRuns, RefuseWhatTheyCannotHonour) {
  const bool detects = GetParam().task == kDetection;
  EXPECT_TRUE(refused(train("run") + sets({detects ? "tau_a=2" : "tious=0.5"}), "has no effect with task="));
  EXPECT_TRUE(
      refused(train("run") + Words{"--prototypes", folder / "annotations.json"}, "has no prototypes"));
  result_of(train("run"));
  EXPECT_TRUE(refused({"eval", folder / "run", "--set", "pace_seconds=9"}, "cannot change pace_seconds"));
  EXPECT_TRUE(refused({"eval", folder / "run", "--rollout"}, "--rollout"));
  EXPECT_TRUE(refused({"neighbours", folder / "run"}, "has no prototypes"));
}

TEST_P(LinearRuns, LearnNothingFromASegmentAfterTheEnd) {
  result_of(train("run") + sets({"pace_seconds=3"}));
  std::vector<Video> videos = read_labels(folder / "annotations.json").videos;
  videos[0].segments.push_back({60, 63, videos[0].segments[0].label});
  write_annotations(folder / "annotations.json", videos);
  result_of(train("late") + sets({"pace_seconds=3"}));
  EXPECT_TRUE(content_of(folder / "late/model.safetensors") == content_of(folder / "run/model.safetensors"));
}

TEST_P(LinearRuns, TakeOnlyWhatSuitsThemFromAnotherRun) {
  const bool detects = GetParam().task == kDetection;
  result_of(train("run") + sets({"pace_seconds=99"}));
  result_of(train("next") + Words{"--init", folder / "run"});
  EXPECT_LT(read_json(folder / "next/config.json")["settings"]["pace_seconds"], 10);
  const Words other_task = sets({detects ? "task=anticipation" : "task=detection"});
  EXPECT_TRUE(refused(train("other") + other_task + Words{"--init", folder / "run"}, "was trained for"));
  const std::string recipe = folder.write("recipe.json", detects ? R"({"tau_a": 3})" : R"({"tious": [0.7]})");
  EXPECT_TRUE(refused(train("other") + Words{"--recipe", recipe}, "has no effect with task="));
}

TEST_P(LinearRuns, WriteNothingWhenEvalIsRefused) {
  result_of(train("run"));
  EXPECT_TRUE(refused({"eval", folder / "run", "--dense", "--out", folder / "kept"}, "--dense"));
  EXPECT_TRUE(refused({"eval", folder / "run", "--out", folder / "kept.csv"}, "eval writes"));
  EXPECT_FALSE(fs::exists(folder / "kept") || fs::exists(folder / "kept.csv"));
}

INSTANTIATE_TEST_SUITE_P(Both, LinearRuns,
                         testing::Values(ModelAndTask{"linear", kDetection},
                                         ModelAndTask{"linear", kAnticipation}),
                         [](const auto& test) { return test.param.task; });

}  // namespace
}  // namespace fg
