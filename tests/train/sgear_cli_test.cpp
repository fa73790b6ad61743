#include "data/labels/labels.h"
#include "data/safetensors.h"
#include "data/stores/store.h"
#include "tests/train/kitchen.h"
#include "train/tasks/anticipation.h"

namespace fg {
namespace {

class SgearCli : public testing::Test, protected Kitchen {
 protected:
  static constexpr bool kFromFrames = true, kFromFeatures = false;
  static constexpr const char *kTinyVit = "tests/golden/pretrained/vit",
                              *kTinyEncoder = "tests/golden/pretrained/mpnet";

  Tensor weight(const std::string& run, const std::string& name) const {
    return read_safetensors(folder / (run + "/model.safetensors")).tensor(name);
  }
  Json settings_of(const std::string& run) const {
    return read_json(folder / (run + "/config.json"))["settings"];
  }

  SampleLogits logits(const std::string& run, const Words& more = {}) const {
    result_of(Words{"eval", folder / run, "--out", folder / "logits", "--overwrite"} + more);
    return SampleLogits::read(folder / "logits", 5);
  }
};

TEST_F(SgearCli, GoesThroughThePapersThreeStagesToASubmission) {
  const std::string words = folder / "words.safetensors", zip = folder / "submission.zip";
  EXPECT_EQ(result_of({"embed-labels", "--annotations", lists, "--out", words, "--encoder",
                       kTinyEncoder})["words"][1],
            "take cutting board");
  const Words start = {"--backbone", kTinyVit, "--prototypes", words, "--set", "freeze_backbone=false"};
  result_of(train("recognition", kFromFrames, start + sets({"tau_a=-1"})));
  EXPECT_EQ(settings_of("recognition")["use_pa"], false);

  const Json from_frames =
      result_of(train("video", kFromFrames, start + Words{"--prototypes", folder / "recognition"}))["test"];
  EXPECT_GT(log_of(folder / "video")[0]["terms"]["sem"], 0);
  EXPECT_EQ(from_frames["num_samples"], 10);
  EXPECT_EQ(from_frames["num_dropped"], 2);

  const Json from_features = result_of(
      train("rows", kFromFeatures,
            Words{"--init", folder / "video"} + sets({"epochs=60", "lr=0.01", "shifts=-1,0,1"})))["test"];
  EXPECT_EQ(weight("rows", "vis_prototypes").values(), weight("video", "vis_prototypes").values());
  EXPECT_TRUE(from_features["skipped_stages"].empty());
  EXPECT_GE(from_features["top1"], 0.9);
  EXPECT_TRUE(from_features["noun"].contains("mean_top5_recall_unseen") &&
              from_features.contains("mean_top5_recall_tail"));
  EXPECT_EQ(result_of({"neighbours", folder / "rows", "--top", "4"})["agreement"], 1);

  const auto fuse = [&](const char* first, const char* second) {
    return Words{"fuse", folder / text("video:", first), folder / text("rows:", second)};
  };
  EXPECT_EQ(result_of(fuse("0", "1"))["verb"], from_features["verb"]);
  EXPECT_EQ(result_of(fuse("1", "0"))["top1"], from_frames["top1"]);
  EXPECT_TRUE(refused(fuse("1", "1") + Words{"--subset", "test"}, "--out"));
  EXPECT_TRUE(refused(fuse("1", "1") + Words{"--out", zip}, "--sls"));
  result_of({"eval", folder / "rows", "--subset", "test", "--save-logits"});
  std::filesystem::remove_all(features);
  result_of(fuse("2.5", "0.5") + Words{"--out", zip, "--sls", "1,4,3"});

  const auto files = unzipped(zip);
  ASSERT_EQ(files.size(), 1);
  const Json &file = files.at("test.json"), &results = file["results"];
  EXPECT_EQ(text(file["version"], file["challenge"], file["sls_pt"], file["sls_tl"], file["sls_td"],
                 results.size()),
            "\"0.2\"\"action_anticipation\"1436");
  EXPECT_EQ(results["P33_07_0"]["action"].size(), 100);
  EXPECT_TRUE(results["P33_07_1"]["action"].contains("2,1"));
  const Json& verbs = results["P33_07_1"]["verb"];
  EXPECT_NEAR(verbs["0"].get<double>() + verbs["1"].get<double>() + verbs["2"].get<double>(), 2.5 + 0.5,
              1e-5);
}

TEST_F(SgearCli, WritesEpic55sTwoFiles) {
  result_of(train("run", kFromFeatures));
  folder.write("lists/test_seen.csv", "00012, P33_07, 120, 150\n");
  folder.write("lists/test_unseen.csv", "00000, P18_06, 180, 190\n");
  result_of({"fuse", folder / "run", "--out", folder / "a.zip"});
  const auto files = unzipped(folder / "a.zip");
  EXPECT_TRUE(files.at("seen.json")["results"].contains("12") &&
              files.at("unseen.json")["results"].contains("0"));
  EXPECT_EQ(files.at("seen.json")["version"], "0.1");
}

// The third sample starts at 6 s, so it may see the 20 frames that end by 5 s.
TEST_F(SgearCli, APredictionDependsOnNoLaterFrameAndNoOtherClip) {
  const std::vector<std::pair<bool, std::string>> models = {{kFromFrames, "paper"},
                                                            {kFromFrames, "released"},
                                                            {kFromFeatures, "paper"},
                                                            {kFromFeatures, "released"}};
  for (size_t i = 0; i < models.size(); ++i) {
    result_of(train(text(i), models[i].first, sets({"variant=" + models[i].second, "frame_rate=4"})));
  }
  const auto third_sample = [&](const Words& more = {}) {
    std::vector<Values> rows;
    for (size_t i = 0; i < models.size(); ++i) {
      rows.push_back(slice(logits(text(i), more).logits, 0, 2, 1).values());
    }
    return rows;
  };
  const auto before = third_sample(), alone = third_sample(sets({"batch_size=1"}));
  scramble("P01_05", 20);
  scramble("P18_06", 0);
  EXPECT_EQ(third_sample(), before);
  scramble("P01_05", 19);
  const auto changed = third_sample();
  for (size_t i = 0; i < models.size(); ++i) {
    EXPECT_TRUE(near(from_values({5}, alone[i]), before[i], 1e-5));
    EXPECT_NE(changed[i], before[i]);
  }
}

TEST_F(SgearCli, RemembersRowsBeforeItsClipAndSharesItsAnswer) {
  result_of(train("run", kFromFeatures, sets({"frame_rate=4"})));
  const auto with_share = [&](double share) {
    return logits("run", sets({text("linear_share=", share)})).logits;
  };
  const Tensor network = with_share(0), linear = with_share(1);
  EXPECT_TRUE(passes(compare(logits("run").logits, 0.25 * network + 0.75 * linear, 1e-5)));

  const std::string video = features + "/P01_05.npy";
  write_npy(video, concat({zeros({4, 6}), slice(read_npy(video).to_tensor(), 0, 4, 44)}, 0));
  const auto third = [](const Tensor& rows) {
    return slice(rows, 0, 2, 1).values();
  };  // it reads rows 17 to 19
  EXPECT_NE(third(with_share(0)), third(network));
  EXPECT_NE(third(with_share(1)), third(linear));

  result_of(train("paper", kFromFeatures, sets({"pace_seconds=0"})));
  EXPECT_TRUE(refused({"eval", folder / "paper", "--set", "linear_share=1"}, "needs a run"));
}

TEST_F(SgearCli, ReadsFramesOnlyOnRequest) {
  const auto path_with = [&](const Words& more) {
    result_of(Words{"train", "sgear", "--annotations", lists, "--videos", frames, "--out", folder / "run",
                    "--overwrite", "--max-steps", "1"} +
              sets({"step_seconds=0.25", "folder_rate=4", "decoder_dim=8"}) + more);
    return settings_of("run")["path"];
  };
  EXPECT_EQ(path_with({}), "features");
  EXPECT_EQ(path_with({"--backbone", "light"}), "features");
  EXPECT_EQ(path_with(sets({"motion=0.5"})), "frames");
}

TEST_F(SgearCli, AResumedRunHasTheBitsOfAnUnbrokenOne) {
  for (const bool from_frames : {false, true}) {
    const Words options =
        Words{"--overwrite"} + sets({"accumulation=2", from_frames ? "flip=true" : "seed=3"});
    result_of(train("whole", from_frames, options));
    for (const bool killed_early : {false, true}) {
      result_of(train("broken", from_frames, options + Words{"--max-steps", "1", "--threads", "1"}));
      EXPECT_EQ(result_of({"eval", folder / "broken"})["finished"], false);
      if (killed_early) std::filesystem::remove(folder / "broken/checkpoint.safetensors");
      result_of({"train", "--resume", folder / "broken"});
      for (const std::string name : {"model.safetensors", "log.jsonl", "logits-validation.safetensors"}) {
        EXPECT_TRUE(repeatable_content(folder / ("whole/" + name)) ==
                    repeatable_content(folder / ("broken/" + name)))
            << name;
      }
    }
  }
}

TEST_F(SgearCli, MicroBatchesAndDevicesChangeOnlyRounding) {
  const auto losses = [&](const std::string& run, const Words& more) {
    result_of(train(run, kFromFrames,
                    more + Words{"--max-steps", "2"} + sets({"batch_size=3", "warmup_epochs=0", "pa_k=2"})));
    return Values{log_of(folder / run)[0]["loss"], log_of(folder / run)[1]["loss"]};
  };
  const Tensor whole = from_values({2}, losses("whole", {}));
  EXPECT_TRUE(near(whole, losses("parts", sets({"micro_batch=2"})), 1e-5));
  EXPECT_TRUE(near(whole, losses("emu", {"--device", "emu"}), 1e-5));
}

TEST_F(SgearCli, AFrozenBackboneStaysAndItsCachedTokensAreTheTrueOnes) {
  for (const std::string depth : {"0", "1"}) {
    result_of(
        train("run", kFromFrames, {"--backbone", kTinyVit, "--overwrite", "--set", "tca_depth=" + depth}));
    EXPECT_EQ(weight("run", "backbone.model.norm.bias").values(),
              read_safetensors(Path(kTinyVit) / "model.safetensors").tensor("vit.layernorm.bias").values());
    const Tensor cached = logits("run").logits;
    Json config = read_json(folder / "run/config.json");
    EXPECT_EQ(std::exchange(config["settings"]["freeze_backbone"], false), true);
    write_json(folder / "run/config.json", config);
    EXPECT_TRUE(passes(compare(cached, logits("run", sets({"crops=1"})).logits, 1e-5)));
  }
}

TEST_F(SgearCli, ReachesOtherTimesByShiftAndByRollOut) {
  result_of(train("run", kFromFeatures, sets({"tau_a=0.25", "frame_rate=4", "epochs=30", "lr=0.01"})));
  const Json sweep = result_of({"eval", folder / "run", "--sweep"})["sweep"],
             rolled = result_of({"eval", folder / "run", "--sweep", "--rollout"})["sweep"];
  EXPECT_EQ(text(sweep.size(), sweep[0]["tau_a"], rolled[0]["tau_a"], sweep[0]["num_dropped"]), "82.02.04");
  EXPECT_EQ(sweep[7], rolled[7]);
  EXPECT_GT(sweep[7]["top1"], sweep[0]["top1"]);
  EXPECT_EQ(result_of({"eval", folder / "run", "--set", "tau_a=2"})["top1"], sweep[0]["top1"]);
  EXPECT_NE(logits("run", {"--set", "tau_a=1"}).logits.values(),
            logits("run", {"--set", "tau_a=1", "--rollout"}).logits.values());
  EXPECT_TRUE(refused({"eval", folder / "run", "--rollout", "--set", "tau_a=0.6"}, "steps of 0.25"));
  EXPECT_TRUE(refused({"eval", folder / "run", "--rollout", "--set", "tau_a=9"}, "decoder_positions"));
}

// A model that always says "a", on a video that is "a" until 45% and "b" from there.
TEST_F(SgearCli, DenseAnticipationAveragesOverTheClassesPresent) {
  const std::vector<Segment> segments = {{0, 2, "a"}, {2, 5.4, "a"}, {5.4, 12, "b"}};
  write_annotations(folder / "a.json", {{"P01_01", "train", 12, segments}, {"P01_02", "test", 12, segments}});
  result_of({"train", "sgear", "--annotations", folder / "a.json", "--features", features, "--out",
             folder / "run", "--set", "epochs=1"});
  TensorMap weights = read_safetensors(folder / "run/model.safetensors").group();
  weights["classifiers.action.bias"] = from_values({2}, {1000, 0});
  write_safetensors(folder / "run/model.safetensors", weights);
  Values accuracies;
  for (const Json& row :
       result_of({"eval", folder / "run", "--dense"}).at("dense").get<std::vector<Json>>()) {
    accuracies.push_back(row["mean_class_accuracy"]);
  }
  EXPECT_EQ(accuracies, (Values{1, 1, 0.5, 0.5, 1, 0.5, 0.5, 0.5}));
}

TEST_F(SgearCli, NeighboursCompareBothKindsOfPrototypes) {
  const Outcome trained = foregrad(train("run", kFromFrames));
  EXPECT_TRUE(contains(trained.err, "without the semantic loss"));
  EXPECT_TRUE(contains(trained.out, "do not compare with the paper's"));
  EXPECT_TRUE(result_of({"neighbours", folder / "run"})["agreement"].is_null());

  TensorMap weights = read_safetensors(folder / "run/model.safetensors").group();
  weights["vis_prototypes"] =
      concat({from_values({5, 2}, {1, 0, 1, 0.1, 0, 1, 0.1, 1, -1, 0.5}), zeros({5, 14})}, 1);
  write_safetensors(folder / "run/model.safetensors", weights);
  write_npy(folder / "words.npy", from_values({5, 2}, {1, 0, 1, 0.1, 0, 1, -1, 0, -1, 0.1}));
  const Json result = result_of({"neighbours", folder / "run", "--top", "1", "--prototypes",
                                 folder / "words.npy", "--class", "Cut Tomato"});
  EXPECT_EQ(
      dump(result["classes"]),
      R"([{"class":"cut tomato","visual":["put-down cup"],"language":["cut board:cutting"],"agreement":0.0}])");
  EXPECT_NEAR(result["agreement"], 0.4, 1e-9);
}

TEST_F(SgearCli, FuseRefusesRunsThatDoNotBelongTogether) {
  result_of(train("a", kFromFeatures));
  const std::string list = "lists/EPIC_100_validation.csv";
  std::string moved = content_of(folder / list), renamed = content_of(folder / "lists/actions.csv");
  folder.write(list, moved.replace(moved.find(":4.00"), 5, ":4.50"));
  EXPECT_TRUE(refused({"fuse", folder / "a:1"}, "\"P01_05_2\" starts at 4 s, not 4.5"));
  folder.write("lists/actions.csv", renamed.replace(renamed.find("tomato"), 6, "potato"));
  result_of(train("b", kFromFeatures));
  EXPECT_TRUE(refused({"fuse", folder / "a:1", folder / "b:1"}, "class 3 is \"cut tomato\""));
  EXPECT_TRUE(refused({"fuse", folder / "a:heavy"}, "RUN:WEIGHT"));
  EXPECT_TRUE(refused({"fuse", "tests/fixtures/format-1/hat:1"}, "is a run of hat"));
}

TEST_F(SgearCli, BadInputIsRefusedBeforeAnythingIsWritten) {
  const auto expect_refusal = [&](bool from_frames, const Words& more, const std::string& cause) {
    EXPECT_TRUE(refused(train("run", from_frames, more), cause));
    EXPECT_FALSE(std::filesystem::exists(folder / "run"));
  };
  expect_refusal(kFromFeatures, sets({"tau_a=60"}), "smaller tau_a");
  expect_refusal(kFromFeatures, sets({"step_seconds=0.01"}), "start after their video ends");
  expect_refusal(kFromFeatures, sets({"variant=released", "num_frames=6"}), "at most num_classes");
  expect_refusal(kFromFeatures, {"--recipe", "ek100-frames"}, "needs --videos");
  expect_refusal(kFromFeatures, {"--backbone", kTinyVit}, "needs --videos");
  expect_refusal(kFromFrames, {"--backbone", kTinyEncoder}, "is no backbone");
  expect_refusal(kFromFrames, {"--backbone", kTinyVit, "--set", "vit_depth=3"}, "implies 2");
  expect_refusal(kFromFrames, {"--prototypes", folder.write("words.json", R"({"take cup": [1, 2]})")},
                 "no embedding for the class \"cut tomato\"");
  folder.write("frames/P18/P18_06/frame_20.ppm", "not a picture");
  expect_refusal(kFromFrames, {}, "frame_20.ppm is not a readable image");
}

TEST(Cli, OpensRunsOfSgearInEveryFormat) {
  const Path first = "tests/fixtures/format-1";
  const Words data = {"--annotations", first / "annotations.json", "--features", first / "features"};
  for (const Path fixture : {"tests/fixtures/format-1", "tests/fixtures/format-2"}) {
    const Scratch folder;
    result_of(Words{"eval", fixture / "sgear", "--out", folder / "logits"} + data);
    const auto logits = [](const Path& file) { return read_safetensors(file).tensor("logits"); };
    EXPECT_TRUE(
        passes(compare(logits(folder / "logits"), logits(fixture / "sgear/logits-test.safetensors"), 1e-5)));
    EXPECT_GT(result_of({"fuse", fixture / "sgear", data[0], data[1]})["num_samples"], 0);

    std::filesystem::copy(fixture / "sgear-unfinished", folder / "run");
    result_of(Words{"train", "--resume", folder / "run"} + data);
    EXPECT_NEAR(log_of(folder / "run").back()["loss"].get<double>(),
                log_of(fixture / "sgear").back()["loss"].get<double>(), 1e-4);
  }
}

}  // namespace
}  // namespace fg
