// Cross-validation and the baseline, as a user meets them.
#include "data/labels/labels.h"
#include "tests/train/program.h"

namespace fg {
namespace {

class Folds : public testing::Test {
 protected:
  Folds() {
    write_synthetic_videos(folder / "", {.train_videos = 4, .test_videos = 2, .steps = 40, .width = 5});
    videos = read_labels(folder / "annotations.json").videos;
  }

  Words train(const std::string& model, const std::string& run,
              const std::string& labels = "annotations.json") const {
    const Words tiny = model == "hat"     ? Words{"hidden_dim=8", "history_len=4"}
                       : model == "sgear" ? Words{"decoder_dim=8", "decoder_depth=1", "num_frames=4"}
                                          : Words{};
    return Words{"train", model,       "--annotations", folder / labels, "--features", folder / "features",
                 "--out", folder / run} +
           sets(tiny) + sets({"epochs=1", "step_seconds=0.5"});
  }

  Words linear(const std::string& run) const {
    return {"train",         "linear",
            "--annotations", folder / "annotations.json",
            "--features",    folder / "features",
            "--out",         folder / run,
            "--overwrite"};
  }

  // With no subsets. Each two videos are of one person.
  std::string write_sheet(const std::string& name, size_t count) const {
    std::string sheet = "video,start,end,label,person\n";
    for (size_t i = 0; i < count; ++i) {
      for (const Segment& one : videos[i].segments) {
        sheet += text(videos[i].name, ',', one.start, ',', one.end, ',', one.label, ",p", i / 2, '\n');
      }
    }
    return folder.write(name, sheet);
  }

  bool same_weights(const std::string& a, const std::string& b) const {
    return content_of(folder / (a + "/model.safetensors")) == content_of(folder / (b + "/model.safetensors"));
  }

  const Scratch folder;
  std::vector<Video> videos;
};

TEST_F(Folds, EachIsThePlainRunOfItsSplitAndEachVideoIsTestedOnce) {
  for (const std::string model : {"hat", "sgear"}) {
    const Json trained = result_of(train(model, model) + Words{"--folds", "2"});
    std::multiset<std::string> tested;
    for (const Json& fold : trained["folds"]) {
      for (const std::string name : fold["test_videos"]) tested.insert(name);
    }
    const Words names = names_of(videos);
    EXPECT_EQ(tested, std::multiset(names.begin(), names.end()));

    const Words second = trained["folds"][1]["test_videos"];
    for (Video& video : videos) video.subset = std::ranges::count(second, video.name) > 0 ? "test" : "train";
    write_annotations(folder / "second.json", videos);
    result_of(train(model, "plain", "second.json") + Words{"--overwrite"});
    EXPECT_TRUE(same_weights("plain", model + "/fold-2.run"));
    EXPECT_EQ(read_json(folder / (model + "/config.json"))["data"]["trained_on"]["videos"].size(), 6);

    const Words task = sets({model == "hat" ? "task=detection" : "task=anticipation"});
    const char* score = model == "hat" ? "average_map" : "top1";
    EXPECT_EQ(trained["baseline"][score], result_of(linear("alone") + task + Words{"--folds", "2"})[score]);

    const Json scored = result_of({"eval", folder / model});
    for (const auto& [key, value] : scored.items()) EXPECT_EQ(trained.at(key), value) << key;
  }
  const Json pooled = read_json(folder / "hat/predictions.json")["results"];
  const Json of_fold = read_json(folder / "hat/fold-1.run/predictions.json")["results"];
  for (const auto& [video, found] : of_fold.items()) EXPECT_EQ(pooled[video], found);

  // The model that the run keeps has seen every video, so `fuse` too must ask the folds.
  const Json pooled_scores = read_json(folder / "sgear/scores.json");
  ASSERT_TRUE(fs::remove(folder / "sgear/logits-held_out.safetensors"));
  EXPECT_EQ(result_of({"fuse", folder / "sgear:1"})["top1_interval"], pooled_scores["top1_interval"]);
}

TEST_F(Folds, NeedNoTestSubset) {
  for (Video& video : videos) video.subset = "train";
  write_annotations(folder / "all.json", videos);
  EXPECT_EQ(result_of(train("linear", "run", "all.json") + Words{"--folds", "2"})["num_videos"], 6);
}

TEST_F(Folds, KeepGroupsWholeAndLeaveNewVideosToTheLastModel) {
  write_sheet("sheet.csv", 4);
  const Json trained = result_of(train("linear", "run", "sheet.csv") + Words{"--folds", "2"});
  EXPECT_EQ((std::set<Words>{trained["folds"][0]["test_videos"], trained["folds"][1]["test_videos"]}),
            (std::set<Words>{{"video1", "video2"}, {"video3", "video4"}}));
  EXPECT_EQ(trained["interval_by"], "group");
  fs::remove_all(folder / "run/fold-1.run");
  const Json fresh = result_of({"eval", folder / "run", "--annotations", write_sheet("more.csv", 6)});
  EXPECT_EQ(text(fresh["subset"], fresh["num_videos"]), "\"test\"2");

  const Words again = train("linear", "other", "sheet.csv");
  EXPECT_TRUE(refused(again + Words{"--folds", "3"}, "only 2 groups"));
  EXPECT_TRUE(refused(again + Words{"--folds", "2", "--init", folder / "run"}, "has seen \"video1\""));
  EXPECT_FALSE(fs::exists(folder / "other"));
}

TEST_F(Folds, ResumeToTheSameResultAndAreReplacedWhole) {
  const Words choice = Words{"--folds", "2"} + sets({"test_subset=none"});
  const Json whole = result_of(train("linear", "whole") + choice);
  EXPECT_EQ(whole["num_videos"], 4);
  EXPECT_EQ(result_of({"eval", folder / "whole", "--subset", "test"})["num_videos"], 2);

  Json part = result_of(train("linear", "run") + choice + Words{"--max-steps", "7"});
  EXPECT_TRUE(refused({"eval", folder / "run"}, "--resume"));
  for (int64_t steps = 7; steps < whole["steps"]; steps += 7) {
    ASSERT_EQ(part["steps"], steps);
    part = result_of({"train", "--resume", folder / "run", "--max-steps", "7"});
  }
  EXPECT_EQ(part["test"], whole["test"]);
  EXPECT_TRUE(same_weights("run", "whole"));

  result_of(train("linear", "run") + Words{"--overwrite"});
  EXPECT_FALSE(fs::exists(folder / "run/fold-1.run"));
}

using Baseline = Folds;

TEST_F(Baseline, IsTheLinearRunOfTheSameSplitAndNeverCostsTheRun) {
  const Json baseline = result_of(train("hat", "run"))["baseline"];
  EXPECT_EQ(baseline["ap"], result_of(linear("alone"))["test"]["ap"]);
  EXPECT_EQ(baseline["model_is_better"], false);
  EXPECT_EQ(result_of({"train", "--resume", folder / "run"})["baseline"], baseline);
  EXPECT_EQ(result_of({"report", folder / "run"})["baseline"], baseline);

  fs::remove_all(folder / "run/baseline.run");
  EXPECT_EQ(result_of({"report", folder / "run"})["baseline"], baseline);
  EXPECT_FALSE(fs::exists(folder / "run/baseline.run"));

  fs::remove(folder / "run/baseline.json");
  fs::remove(folder / "features/video1.npy");
  for (const Words& command : {Words{"train", "--resume"}, Words{"report"}}) {
    const Outcome outcome = foregrad(command + Words{folder / "run"});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_TRUE(contains(outcome.out, "no baseline") && contains(outcome.out, "video1"));
  }
}

}  // namespace
}  // namespace fg
