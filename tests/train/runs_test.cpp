// What a run knows of its source, and what it survives.
#include <sys/stat.h>

#include <cstring>

#include "data/labels/labels.h"
#include "tests/train/program.h"
#include "train/hat/training.h"
#include "train/run/run_folder.h"

namespace fg {
namespace {

class Runs : public testing::Test {
 protected:
  Runs() {
    write_synthetic_videos(folder / "", {.train_videos = 3, .test_videos = 1, .steps = 40, .width = 5});
  }

  Words data() const {
    return {"--annotations", folder / "annotations.json", "--features", folder / "features"};
  }
  static Words tiny(const std::string& model) {
    return sets(model == "hat" ? Words{"epochs=1", "hidden_dim=8", "ffn_dim=8", "history_len=4"}
                               : Words{"epochs=2", "decoder_dim=8", "decoder_depth=1", "num_frames=4",
                                       "dim=8", "head_dim=4"});
  }
  Words train(const std::string& model, const std::string& run) const {
    return Words{"train", model, "--out", folder / run} + data() + tiny(model);
  }
  std::map<std::string, std::string> contents(const std::string& run) const {
    std::map<std::string, std::string> files;
    for (const auto& entry : std::filesystem::directory_iterator(folder / run)) {
      files[entry.path().filename()] = entry.is_directory() ? "a folder" : content_of(entry);
    }
    return files;
  }

  Scratch folder;
};

TEST_F(Runs, TheOldOneStaysWholeUntilTheNewOneHasACheckpoint) {
  result_of(train("hat", "run"));
  const std::string model = folder / "run/model.safetensors";
  chmod(model.c_str(), 0600);
  const auto before = contents("run");
  const Words again = train("hat", "run") + Words{"--overwrite", "--seed", "1"};

  // There is room for config.json, and none for a checkpoint.
  const Outcome full = outcome_of(Words{"sh", "-c", R"(ulimit -f 16; exec "$0" "$@")", program()} + again);
  EXPECT_TRUE(contains(full.err, "checkpoint.safetensors"));
  EXPECT_TRUE(contents("run") == before);

  result_of(again + Words{"--max-steps", "1"});
  EXPECT_EQ(read_json(folder / "run/config.json")["settings"]["seed"], 1);
  EXPECT_EQ(log_of(folder / "run").size(), 1);
  EXPECT_FALSE(contents("run").contains("scores.json"));
  for (const std::string& file : {model, folder / "run/checkpoint.safetensors"}) {
    EXPECT_EQ(static_cast<int>(std::filesystem::status(file).permissions()), 0600);
  }
}

TEST_F(Runs, AReplacementThatWasCutShortIsCompleted) {
  for (const std::string name : {"config.json", "model.safetensors", "scores.json", "notes.txt"}) {
    folder.write("run/" + name, "old");
  }
  folder.write("run/replacement.ready/config.json", "new");
  folder.write("run/replacement.ready/checkpoint.safetensors", "new");
  RunFolder run(folder / "run");
  EXPECT_TRUE(contains(error_of([&] { run.read_config(); }), "--resume"));
  run.lock();
  const std::map<std::string, std::string> expected = {
      {"checkpoint.safetensors", "new"}, {"config.json", "new"}, {"notes.txt", "old"}};
  EXPECT_EQ(contents("run"), expected);
}

TEST_F(Runs, NoCommandReplacesWhatItReads) {
  result_of(train("hat", "run"));
  const auto before = contents("run");
  const std::string run = folder / "run";
  for (const Words& command : {
           Words{"eval", run, "--out", folder / "annotations.json"},
           Words{"eval", run, "--out", folder / "features/video4.npy"},
           Words{"report", run, "--out", run + "/log.jsonl"},
           Words{"import", run + "/model.safetensors", "--out", run},
           train("hat", "run") + Words{"--init", run + "/."},
       }) {
    EXPECT_TRUE(refused(command + Words{"--overwrite"}, "both read and written")) << command[0];
  }
  EXPECT_TRUE(contents("run") == before);
}

TEST_F(Runs, ACheckpointAloneIsEnoughToResume) {
  for (const std::string model : {"hat", "sgear"}) {
    result_of(train(model, model + "-whole"));
    result_of(train(model, model) + Words{"--max-steps", "1"});
    const Words resume = {"train", "--resume", folder / model};
    Json config = read_json(folder / (model + "/config.json"));
    config["settings"]["lr"] = 0.5;
    write_json(folder / (model + "/config.json"), config);
    EXPECT_TRUE(refused(resume, "belongs to another run"));

    for (const Path& file : files_in(folder / model)) {
      if (file.filename() != "checkpoint.safetensors") std::filesystem::resize_file(file, 20);
    }
    result_of(resume);
    EXPECT_TRUE(contents(model).at("model.safetensors") ==
                contents(model + "-whole").at("model.safetensors"));
    EXPECT_TRUE(refused(resume + sets({"epochs=3"}), "--init"));
  }
}

TEST_F(Runs, ASetIsAppliedOrRefused) {
  hat::RunSettings settings;
  settings.assign({"lr=0.5"});
  settings.lr = 0.25;
  EXPECT_TRUE(contains(error_of([&] { settings.require_applied(); }), "lr=0.5 cannot be applied"));

  result_of(train("hat", "first"));
  result_of(train("hat", "second") + Words{"--init", folder / "first", "--set", "osn_threshold=0.77"});
  EXPECT_EQ(read_json(folder / "second/config.json")["settings"]["osn_threshold"], 0.77);
  EXPECT_TRUE(
      refused(Words{"eval", folder / "first"} + sets({"postprocess=nms", "osn_threshold=1"}), "no effect"));
  EXPECT_TRUE(refused(train("sgear", "third") + sets({"w_sem=2"}), "needs language prototypes"));
  EXPECT_TRUE(refused(Words{"reproduce", "hat-thumos", "--out", folder / "table"} + data() + tiny("hat"),
                      "sets history_len itself"));
}

TEST_F(Runs, ASetThatNothingWouldReadIsRefused) {
  for (const std::string model : {"hat", "sgear"}) {
    for (const std::string own : {"test_share=0.5", "split_seed=1", "motion_cues=false", "folder_rate=5"}) {
      EXPECT_TRUE(refused(train(model, "run") + sets({own}), key_of(own) + " has no effect"));
    }
  }
  EXPECT_TRUE(refused(train("hat", "run") + Words{"--seed", "1", "--set", "seed=2"}, "contradicts"));
  result_of(train("hat", "run") + sets({"split_seed=1", "val_share=0.3"}));
}

TEST_F(Runs, OtherFeaturesInItsOwnPlaceAreScoredOnlyIfNamed) {
  for (const std::string model : {"hat", "sgear"}) result_of(train(model, model));
  const auto replace = [&](const std::string& video) {
    std::filesystem::copy(folder / "features/video4.npy", folder / ("features/" + video + ".npy"),
                          std::filesystem::copy_options::overwrite_existing);
  };
  replace("video1");
  result_of({"eval", folder / "hat"});
  replace("video2");
  replace("video3");
  for (const std::string model : {"hat", "sgear"}) {
    for (const std::string command : {"eval", "report"}) {
      EXPECT_TRUE(refused({command, folder / model}, "has other features than the run was trained on"));
    }
    result_of({"eval", folder / model, "--features", folder / "features"});
  }
}

TEST_F(Runs, AFolderThatCannotBeOpenedIsNamedWithTheReason) {
  std::filesystem::create_symlink(folder / "loop", folder / "loop");
  EXPECT_TRUE(refused({"eval", folder / "loop"}, std::strerror(ELOOP)));
}

TEST_F(Runs, ReproduceKnowsWhatItsRunsWereMadeFrom) {
  result_of(train("sgear", "stage"));
  const Words table = Words{"reproduce", "sgear-ek100-tsn", "--keep", "last",
                            "--init",    folder / "stage",  "--out",  folder / "table"} +
                      data();
  const Words command = table + sets({"epochs=1"});
  const Json first = result_of(command);
  EXPECT_EQ(first["follows_recipe"], false);
  EXPECT_TRUE(contains(dump(first["differences"]), "decoder_dim is 8, where the paper's is 2048"));
  EXPECT_EQ(result_of(command), first);
  const Path stored = folder / "table/sgear-seed1-last/config.json";
  Json config = read_json(stored);
  config["settings"]["ignore_labels"] = "Ambiguous";  // as foregrad 0.1.0 wrote it
  config["settings"].erase("trial");
  config.erase("sources");
  write_json(stored, config);
  EXPECT_EQ(result_of(command), first);
  EXPECT_TRUE(refused(table, "settings.epochs was 1, and is now 20"));
  write_synthetic_videos(folder / "other", {.train_videos = 3, .test_videos = 1, .steps = 40, .width = 5});
  std::filesystem::copy(folder / "features/video1.npy", folder / "other/features/video2.npy",
                        std::filesystem::copy_options::overwrite_existing);
  Words on_other_data = command;
  std::ranges::find(on_other_data, "--features")[1] = folder / "other/features";
  EXPECT_TRUE(refused(on_other_data, "data.fingerprint.features"));
  EXPECT_TRUE(refused(command + sets({"variant=released"}), "has variant=paper"));

  result_of(train("sgear", "stage") + Words{"--overwrite", "--seed", "1"});
  EXPECT_TRUE(refused(command, "started_from"));
}

TEST_F(Runs, ImportGuessesNoSetting) {
  const Words import = {"import", "tests/golden/stores/model.pth.tar", "--out", folder / "run"};
  EXPECT_TRUE(refused(import, "do not tell anchors, short_len, enc_heads"));
  EXPECT_TRUE(refused(import + Words{"--recipe", "egtea"}, "do not tell anchors"));  // which is far wider
  EXPECT_TRUE(refused({"import", "tests/fixtures/format-1/sgear/model.safetensors", "--out", folder / "run"},
                      "do not tell num_frames"));
}

TEST_F(Runs, ImportKeepsTheScoresOfOurOwnWeights) {
  for (const std::string model : {"hat", "sgear"}) {
    const Json scores =
        result_of(train(model, model) + sets(model == "hat" ? Words{"postprocess=nms"} : Words{}))["test"];
    const std::string copy = folder / (model + "-copy");
    result_of(Words{"import", folder / (model + "/model.safetensors"), "--out", copy, "--recipe",
                    folder / (model + "/config.json")} +
              data());
    EXPECT_TRUE(contents(model + "-copy").at("inputs.safetensors") ==
                contents(model).at("inputs.safetensors"));
    const char* metric = model == "hat" ? "average_map" : "top1";
    EXPECT_EQ(result_of({"eval", copy})[metric], scores[metric]);
  }
}

TEST(Provenance, PlacesAndMemoryMakeNoDifference) {
  const auto config = [](const char* place, int micro_batch, double lr) -> Json {
    return {{"settings", {{"micro_batch", micro_batch}, {"lr", lr}, {"backbone", place}}},
            {"data", {{"features", place}}}};
  };
  EXPECT_FALSE(difference_from_plan(config("/a", 0, 0.1), config("../b", 4, 0.1)));
  EXPECT_EQ(difference_from_plan(config("/a", 0, 0.1), config("/a", 0, 0.2)).value().what, "settings.lr");
  EXPECT_TRUE(difference_from_plan(config("one/vit", 0, 0.1), config("other/vit", 0, 0.1)));
}

}  // namespace
}  // namespace fg
