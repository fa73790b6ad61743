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

INSTANTIATE_TEST_SUITE_P(Every, ModelRuns, testing::ValuesIn(models_and_tasks()),
                         [](const auto& test) { return test.param.model + '_' + test.param.task; });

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

INSTANTIATE_TEST_SUITE_P(Both, LinearRuns,
                         testing::Values(ModelAndTask{"linear", kDetection},
                                         ModelAndTask{"linear", kAnticipation}),
                         [](const auto& test) { return test.param.task; });

}  // namespace
}  // namespace fg
