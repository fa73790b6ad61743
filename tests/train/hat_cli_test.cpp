#include <fstream>

#include "data/labels/labels.h"
#include "data/safetensors.h"
#include "data/stores/store.h"
#include "tests/train/program.h"
#include "train/run/run_folder.h"

namespace fg {
namespace {

namespace fs = std::filesystem;

class HatCli : public testing::Test {
 protected:
  HatCli() {
    write_synthetic_videos(folder / "", {.train_videos = 3, .test_videos = 2, .steps = 60, .width = 9});
  }

  Words train(const std::string& run, const Words& more = {}) const {
    return Words{"train",      "hat",    "--annotations", annotations,
                 "--features", features, "--out",         folder / run} +
           sets({"epochs=2", "hidden_dim=8", "batch_size=48", "history_len=6"}) + more;
  }
  std::string file(const std::string& run, const std::string& name) const {
    return repeatable_content(Path(folder / run) / name);
  }

  void edit_videos(const std::function<void(Video&)>& edit) const {
    std::vector<Video> videos = read_labels(annotations).videos;
    std::for_each(videos.begin(), videos.end(), edit);
    write_annotations(annotations, videos);
  }

  const Scratch folder;
  const std::string annotations = folder / "annotations.json", features = folder / "features";
};

TEST_F(HatCli, LearnsAndScoresAlikeInTrainEvalAndScore) {
  write_synthetic_videos(folder / "", {.train_videos = 5, .test_videos = 2, .steps = 150, .width = 16});
  const Json trained =
      result_of(train("run", sets({"epochs=14", "hidden_dim=24", "batch_size=32", "lr=0.005"})))["test"];
  EXPECT_GT(trained["average_map"], 0.6);
  fs::rename(folder / "run", folder / "moved");
  EXPECT_EQ(result_of({"eval", folder / "moved"})["ap"], trained["ap"]);
  const Json scored =
      result_of({"score", "--annotations", annotations, "--predictions", folder / "moved/predictions.json"});
  EXPECT_EQ(scored["map"], trained["map"]);
  EXPECT_EQ(scored["aedt"], trained["aedt"]);
}

TEST_F(HatCli, TrainsInBfloat16AndSaysWhereTheTimeWent) {
  result_of(train("fp32", {"--max-steps", "3"}));
  const Outcome outcome = foregrad(train("bf16", {"--max-steps", "3", "--precision", "BF16", "--profile"}));
  EXPECT_TRUE(contains(outcome.err, "attention_backward"));
  const double exact = log_of(folder / "fp32").at(2)["loss"], rounded = log_of(folder / "bf16").at(2)["loss"];
  EXPECT_NE(rounded, exact);
  EXPECT_NEAR(rounded, exact, 0.02 * exact);
}

TEST_F(HatCli, DrawsItsTapeAndNamesTheOpThatDiverges) {
  // With a high rate alone, whether anything overflows depends on rounding.
  const Words wild =
      sets({"weight_decay=0", "lr=1000000", "alpha=1000000", "beta=1000000", "schedule=steps", "epochs=99"});
  const Outcome outcome =
      foregrad(train("run", Words{"--draw-tape", folder / "tape.dot", "--find-nan"} + wild));
  EXPECT_TRUE(contains(content_of(folder / "tape.dot"), "classifier.0.weight"));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(contains(outcome.err, "gave the first NaN"));
}

TEST_F(HatCli, OneSeedGivesTheSameBitsOnAnyNumberOfThreads) {
  result_of(train("a", {"--seed", "3", "--threads", "1"}));
  result_of(train("b", {"--set", "seed=3", "--threads", "2"}));
  result_of(train("c", {"--seed", "4"}));
  EXPECT_TRUE(file("a", "model.safetensors") == file("b", "model.safetensors"));
  EXPECT_TRUE(file("a", "model.safetensors") != file("c", "model.safetensors"));
}

TEST_F(HatCli, MicroBatchesAndDevicesChangeOnlyRounding) {
  const auto losses = [&](const std::string& run, const Words& more) {
    result_of(train(run, more + Words{"--max-steps", "3", "--set", "batch_size=8"}));
    Values values;
    for (const Json& line : log_of(folder / run)) values.push_back(line["loss"]);
    return values;
  };
  const Tensor whole = from_values({3}, losses("whole", {}));
  EXPECT_TRUE(near(whole, losses("parts", sets({"micro_batch=3"})), 1e-5));
  EXPECT_TRUE(near(whole, losses("emu", {"--device", "emu"}), 1e-5));
}

TEST_F(HatCli, AResumedRunHasTheBitsOfAnUnbrokenOne) {
  for (const std::string keep : {"last", "best_test"}) {
    const Words options = {"--overwrite", "--set", "keep_epoch=" + keep, "--set", "lr_step=1"};
    const int64_t steps = result_of(train("whole", options))["steps"];
    EXPECT_EQ(result_of(train("broken", options + Words{"--max-steps", "2"}))["finished"], false);
    std::ofstream(folder / "broken/log.jsonl", std::ios::app)
        << "{\"step\": 3}\n{\"st";                            // as a kill leaves it
    for (const int64_t more : {steps / 2 - 2, int64_t{1}}) {  // to the end of a phase, and into the next
      EXPECT_EQ(result_of({"train", "--resume", folder / "broken", "--max-steps", text(more)})["finished"],
                false);
    }
    EXPECT_EQ(result_of({"train", "--resume", folder / "broken"})["test"]["keep_epoch"], keep);
    for (const char* name :
         {"model.safetensors", "suppression.safetensors", "log.jsonl", "predictions.json"}) {
      EXPECT_TRUE(file("whole", name) == file("broken", name)) << name;
    }
    EXPECT_EQ(result_of({"train", "--resume", folder / "broken"})["steps"], steps);
  }
}

TEST_F(HatCli, ARehearsalChoosesTheThresholdsAndChangesNothingElse) {
  write_synthetic_videos(folder / "", {.train_videos = 5, .test_videos = 1, .steps = 60, .width = 9});
  const Json plain = result_of(train("plain", sets({"rehearse=false"}))), whole = result_of(train("whole"));
  EXPECT_TRUE(plain["test"]["promised"].is_null());
  EXPECT_TRUE(whole["test"]["promised"].contains("recall"));
  EXPECT_EQ(read_json(folder / "whole/config.json")["thresholds"]["num_videos"], 2);
  for (const char* name : {"suppression.safetensors", "predictions.json"}) {
    EXPECT_TRUE(file("plain", name) == file("whole", name)) << name;
  }

  EXPECT_EQ(result_of(train("broken", {"--max-steps", text(plain["steps"].get<int>() + 2)}))["finished"],
            false);
  EXPECT_EQ(result_of({"train", "--resume", folder / "broken"})["test"], whole["test"]);
  for (const char* name : {"model.safetensors", "log.jsonl"}) {
    EXPECT_TRUE(file("whole", name) == file("broken", name)) << name;
  }
}

TEST_F(HatCli, AnUnfinishedRunSaysSo) {
  result_of(train("run", {"--max-steps", "1"}));
  EXPECT_TRUE(refused({"eval", folder / "run"}, "--resume"));
  EXPECT_EQ(result_of({"eval", folder / "run", "--set", "postprocess=nms"})["finished"], false);
  EXPECT_TRUE(refused({"train", "--resume", folder / "run", "--set", "lr=1"}, "keeps its settings"));
  write_npy(features + "/video1.npy", normal({59, 9}));
  EXPECT_TRUE(refused({"train", "--resume", folder / "run"}, "have changed"));
}

TEST_F(HatCli, InitStartsFromARunsWeights) {
  result_of(train("first"));
  result_of(train("second", {"--init", folder / "first", "--set", "lr=0", "--set", "history_lr=0"}));
  const TensorMap before = read_safetensors(folder / "first/model.safetensors").group();
  for (const auto& [name, after] : read_safetensors(folder / "second/model.safetensors").group()) {
    EXPECT_TRUE(passes(compare(after, before.at(name), 1e-5))) << name;
  }
  EXPECT_TRUE(refused(train("third", {"--init", folder / "first", "--set", "ffn_dim=5"}), "do not fit"));
  EXPECT_TRUE(refused(train("first", {"--init", folder / "first", "--overwrite"}), "would be lost"));
}

TEST_F(HatCli, TrainsEveryAblation) {
  for (const char* ablation : {"voting=false", "variant=paper", "history_len=0", "integration=avg_pool",
                               "integration=concat", "integration=nlb", "anticipation=false",
                               "refine_layers=0", "focal_adaptive=false", "postprocess=nms"}) {
    const Json trained = result_of(train("run", {"--overwrite", "--set", ablation, "--set", "epochs=1"}));
    EXPECT_EQ(result_of({"eval", folder / "run"})["map"], trained["test"]["map"]) << ablation;
  }
}

TEST_F(HatCli, BadInputIsRefusedAndWritesOverNothing) {
  result_of(train("run"));
  const std::string weights = file("run", "model.safetensors"), config = file("run", "config.json");
  const auto expect_refusal = [&](const Words& more, const std::string& cause) {
    EXPECT_TRUE(refused(train("run", more + Words{"--overwrite"}), cause));
    EXPECT_TRUE(refused(train("new", more), cause));
    EXPECT_TRUE(file("run", "model.safetensors") == weights && file("run", "config.json") == config &&
                !fs::exists(folder / "new"));
  };
  expect_refusal(sets({"epocs=1"}), "epochs");
  expect_refusal(sets({"train_subset=val"}), "the file has \"test\" (2), \"train\" (3)");
  expect_refusal(sets({"test_subset=val"}), "test_subset=none");
  expect_refusal(sets({"feat_dim=10"}), "implies 9");
  expect_refusal(sets({"step_seconds=2"}), "implies 0.5");
  expect_refusal({"--recipe", "gtea"}, "egtea");
  expect_refusal({"--precision", "fp8"}, "fp32");
  expect_refusal({"--precision", "tf32"}, "--device cuda");

  const std::string video = features + "/video4.npy";
  fs::resize_file(video, 300);
  expect_refusal({}, "truncated");
  write_npy(video, full({60, 9}, NAN));
  expect_refusal({}, "video4.npy: row 0, column 0 is NaN");
  fs::remove(video);
  expect_refusal({}, "video4.npy");
  edit_videos([](Video& one) { std::swap(one.segments[0].start, one.segments[0].end); });
  expect_refusal(sets({"test_subset=none"}), "ends before it starts");
}

TEST_F(HatCli, KeepsOutOfFoldersThatAreInUse) {
  result_of(train("run", {"--max-steps", "1"}));
  EXPECT_TRUE(refused(train("run"), "--overwrite"));
  EXPECT_TRUE(refused(train("features", {"--overwrite"}), "holds files"));
  EXPECT_TRUE(refused({"demo", "--out", features}, "holds files"));
  RunFolder run(folder / "run");
  run.lock();
  EXPECT_TRUE(refused({"train", "--resume", folder / "run"}, "another process"));
  EXPECT_TRUE(refused(train("run", {"--overwrite"}), "another process"));
}

TEST_F(HatCli, AStepLengthStandsInForDurations) {
  result_of(train("with"));
  edit_videos([](Video& video) { video.duration.reset(); });
  EXPECT_TRUE(refused(train("without"), "step_seconds"));
  result_of(train("without", sets({"step_seconds=0.5"})));
  EXPECT_TRUE(file("with", "predictions.json") == file("without", "predictions.json"));
}

TEST_F(HatCli, EvalRefusesWhatContradictsTheRun) {
  result_of(train("run"));
  const Words eval = {"eval", folder / "run"};
  EXPECT_TRUE(refused(eval + sets({"hidden_dim=16"}), "cannot change hidden_dim"));
  EXPECT_TRUE(refused(eval + Words{"--out", annotations}, "exists"));
  write_synthetic_videos(folder / "wide", {.train_videos = 3, .width = 10});
  EXPECT_TRUE(refused(eval + Words{"--features", folder / "wide/features"}, "10 wide; this model needs 9"));
  edit_videos([](Video& video) { video.duration = video.duration.value() * 5; });
  EXPECT_TRUE(refused(eval, "imply 2.5"));
  edit_videos([](Video& video) { video.segments[0].label = "fry"; });
  EXPECT_TRUE(refused(eval, "\"fry\""));
}

TEST(Cli, OpensARunInEveryFormat) {
  const Path first = "tests/fixtures/format-1";
  const Words data = {"--annotations", first / "annotations.json", "--features", first / "features"};
  for (const Path fixture : {"tests/fixtures/format-1", "tests/fixtures/format-2"}) {
    const Json stored =
        result_of({"score", data[0], data[1], "--predictions", fixture / "hat/predictions.json"});
    const double map = stored["average_map"];
    EXPECT_GT(map, 0.3);
    EXPECT_NEAR(result_of(Words{"eval", fixture / "hat"} + data)["average_map"].get<double>(), map, 1e-9);

    const Scratch folder;
    fs::copy(fixture / "hat-unfinished", folder / "run");
    result_of(Words{"train", "--resume", folder / "run", "--max-steps", "1"} + data);
    result_of(Words{"train", "--resume", folder / "run"} + data);
    const size_t next = log_of(fixture / "hat-unfinished").size() + 1;
    EXPECT_NEAR(log_of(folder / "run").at(next)["loss"].get<double>(),
                log_of(fixture / "hat").at(next)["loss"].get<double>(), 1e-4);
  }
  const Scratch folder;
  folder.write("later/config.json", R"({"format_version": 99})");
  EXPECT_TRUE(refused({"eval", folder / "later"}, "newer foregrad"));
}

TEST(Cli, ScoresAnotherToolsResults) {
  SKIP_WITHOUT_OUTSIDE_DATA();
  const Path gtea = kOutsideData / "data/gtea";
  const Json scores = result_of({"score", "--annotations", gtea / "annotations.json", "--predictions",
                                 gtea / "reference/edtcn_results.json"});
  EXPECT_TRUE(
      near(from_values({5}, scores["map"].get<Values>()), {0.6586, 0.6183, 0.5776, 0.5230, 0.4674}, 1e-4));
  EXPECT_TRUE(scores["average_aedt"].is_null());
}

}  // namespace
}  // namespace fg
