// From a user's own files to results.
#include <csignal>
#include <fstream>
#include <thread>

#include "data/labels/labels.h"
#include "data/process.h"
#include "data/safetensors.h"
#include "data/stores/store.h"
#include "tests/train/program.h"
#include "train/tasks/detection_metrics.h"

namespace fg {
namespace {

const Path kFixture = "tests/fixtures/format-1";

class Workflow : public testing::Test {
 protected:
  Workflow() {
    write_synthetic_videos(folder / "", {.train_videos = 4, .test_videos = 2, .steps = 40, .width = 5});
  }

  Words train(const std::string& model, const std::string& run,
              const std::string& labels = "annotations.json") const {
    return Words{"train", model,       "--annotations", folder / labels, "--features", folder / "features",
                 "--out", folder / run} +
           (model == "hat" ? sets({"epochs=2", "hidden_dim=8", "history_len=4"})
                           : sets({"epochs=2", "decoder_dim=8", "decoder_depth=1", "num_frames=4"}));
  }

  // Untidy, with `more` after each row.
  std::string write_sheet(const std::string& heading,
                          const std::function<std::string(const Video&)>& more) const {
    std::string sheet = "\xEF\xBB\xBFKitchen labels;;;\r\n\r\nVIDEO;Start;End;Label;" + heading + "\r\n";
    for (const Video& video : read_labels(folder / "annotations.json").videos) {
      for (Segment segment : video.segments) {
        std::string times = text(segment.start, ';', segment.end);
        std::replace(times.begin(), times.end(), '.', ',');
        segment.label[0] = static_cast<char>(std::toupper(segment.label[0]));
        sheet += text(video.name, ".mp4;", times, ';', segment.label, ';', more(video), "\r\n;;;\r\n");
      }
    }
    return folder.write("sheet.csv", sheet);
  }

  const Scratch folder;
};

TEST_F(Workflow, AnUntidySpreadsheetScoresAsItsJsonAndPredictionsReadBack) {
  const Json trained = result_of(train("hat", "run"))["test"];
  const std::string sheet =
      write_sheet("Subset", [](const Video& video) { return video.subset == "test" ? "TEST" : "Train"; });
  EXPECT_EQ(result_of({"eval", folder / "run", "--annotations", sheet})["ap"], trained["ap"]);
  for (const std::string out : {"found.json", "found.csv"}) {
    result_of({"predict", folder / "run", folder / "features/video5.npy", folder / "features/video6.npy",
               "--out", folder / out});
    const Json scores = result_of({"score", "--annotations", sheet, "--predictions", folder / out});
    for (const char* key : {"map", "aedt", "average_map_interval"}) {
      EXPECT_EQ(scores[key], trained[key]) << key;
    }
  }
}

TEST_F(Workflow, DrawsSubsetsByGroupKeepsThemAndChoosesTheEpochOnValidation) {
  write_sheet("Person", [](const Video& video) { return text('p', (video.name.back() - '1') / 2); });
  for (const std::string model : {"hat", "sgear"}) {
    const Json trained =
        result_of(train(model, model, "sheet.csv") + sets({"step_seconds=0.5", "val_share=0.5", "epochs=4"}));
    const Json split = read_json(folder / (model + "/config.json"))["data"]["split"];
    EXPECT_TRUE(split["video1"] == split["video2"] && split["video3"] == split["video4"] &&
                split["video5"] == split["video6"]);
    EXPECT_EQ((std::set<std::string>{split["video1"], split["video3"], split["video5"]}),
              (std::set<std::string>{"test", "train", "val"}));
    EXPECT_EQ(trained["test"]["keep_epoch"], "best_val");
    Values by_epoch;
    for (const Json& line : log_of(folder / model)) {
      if (line["phase"] == "network" && line.contains("score")) by_epoch.push_back(line["score"]);
    }
    const auto best = std::max_element(by_epoch.begin(), by_epoch.end());
    EXPECT_EQ(trained["epoch"], 1 + (best - by_epoch.begin()));
    const Words on_validation = {"eval", folder / model, "--subset", "val"};
    EXPECT_NEAR(model == "hat" ? result_of(on_validation + sets({"postprocess=nms"}))["average_map"]
                               : result_of(on_validation)["top1"],
                *best, 1e-9);
  }
}

TEST_F(Workflow, WhatWasNotLabelledIsNeitherTrainedOnNorScored) {
  const std::string sheet =
      write_sheet("Subset;Labelled to", [](const Video& video) { return video.subset + ";10"; });
  result_of(train("hat", "run", "sheet.csv") + sets({"step_seconds=0.5"}));
  EXPECT_EQ(read_json(folder / "run/config.json")["data"]["train_steps"], 4 * 20);
  const std::string label = read_labels(sheet).subset("test")[0].segments.at(0).label;
  const std::string found = folder.write("found.csv", text("video,start,end,label,score\nvideo5,1,2,", label,
                                                           ",1\nvideo5,15,16,", label, ",1\n"));
  EXPECT_EQ(result_of({"score", "--annotations", sheet, "--predictions", found})["num_predictions"], 1);
}

TEST_F(Workflow, CheckFindsEveryFaultInOnePassAndElseEstimates) {
  for (const std::string model : {"hat", "sgear"}) {
    const Json found = result_of(
        {"check", model, "--annotations", folder / "annotations.json", "--features", folder / "features"});
    EXPECT_EQ(text(found["num_videos"], found["subsets"]["test"]["videos"], found["num_classes"]), "624");
    EXPECT_TRUE(found["estimated_seconds"] > 0 && found["estimated_memory_bytes"] > found["parameters"]);
  }
  std::ofstream(write_sheet("Subset", [](const Video& video) { return video.subset; }), std::ios::app)
      << "video1;9;3;Chop\n";
  std::filesystem::remove(folder / "features/video2.npy");
  write_npy(folder / "features/video6.npy", full({40, 5}, NAN));
  for (const Words& command :
       {Words{"check", "--annotations", folder / "sheet.csv", "--features", folder / "features"},
        train("sgear", "run", "sheet.csv")}) {
    for (const char* cause : {"is not after the start", "video2.npy", "video6.npy: row 0"}) {
      EXPECT_TRUE(refused(command, cause));
    }
  }
}

TEST_F(Workflow, StreamGivesThePredictedEvents) {
  const std::string features = folder / "features/video5.npy";
  std::string rows = "f0,f1,f2,f3,f4\n";
  for (int i = 0; const double value : read_npy(features).to_tensor().values()) {
    rows += dump(value) + (++i % 5 == 0 ? "\r\n" : ", ");
  }
  for (const std::string model : {"hat", "sgear"}) {
    result_of(train(model, model));
    result_of(
        {"predict", folder / model, folder / "features", "--out", folder / "found.json", "--overwrite"});
    const Json records = read_json(folder / "found.json")["results"]["video5"];
    std::string lines;
    for (const Json& record : records) lines += dump(record) + '\n';
    EXPECT_GT(records.size(), 3);
    EXPECT_EQ(foregrad({"stream", folder / model, features}).out, lines);
    const Outcome piped =
        piped_from({"cat", folder.write("rows.txt", rows + "1,2,3\n")}, {"stream", folder / model, "-"});
    EXPECT_EQ(piped.out, lines);
    EXPECT_TRUE(piped.status == 2 && contains(piped.err, "it has 3 values; this model needs 5"));
  }
  const Outcome hurried =
      foregrad({"stream", folder / "hat", features, "--max-lag", "0", "--set", "step_seconds=0.000001"});
  EXPECT_TRUE(contains(hurried.err, "lag") && !contains(hurried.err, "; 0 skipped"));
}

TEST_F(Workflow, ARunThatIsKilledAtAnyMomentResumesToTheSameBits) {
  const Words slow =
      sets({"batch_size=8", "checkpoint_minutes=0"});  // it is writing a checkpoint most of the time
  const int64_t steps = result_of(train("hat", "whole") + slow)["steps"];
  Dice dice;
  for (const int signal : {SIGKILL, SIGKILL, SIGKILL, SIGTERM, SIGINT}) {
    const Path run = folder / "broken";
    const bool first = !std::filesystem::exists(run);
    std::filesystem::remove_all(run);
    Process training(Words{program()} + train("hat", "broken") + slow);
    const auto logged = [&] { return std::ranges::count(content_of(run / "log.jsonl"), '\n'); };
    for (const int64_t wanted = first ? 0 : dice(1, steps / 2);
         !std::filesystem::exists(run / "config.json") || logged() < wanted;) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    kill(training.id(), signal);
    training.rest_of_output();
    const int status = training.finish();
    EXPECT_TRUE(status == (signal == SIGKILL ? -1 : 128 + signal) || logged() == steps) << status;
    result_of({"train", "--resume", run});
    for (const char* name : {"model.safetensors", "suppression.safetensors", "log.jsonl"}) {
      EXPECT_TRUE(repeatable_content(run / name) == repeatable_content(Path(folder / "whole") / name))
          << name << " after signal " << signal;
    }
  }
}

TEST_F(Workflow, AFullDiskOrADivergedLossKeepsTheLastCheckpoint) {
  result_of(train("hat", "run") + Words{"--max-steps", "1"});
  const std::string checkpoint = content_of(folder / "run/checkpoint.safetensors");
  const Outcome full_disk = outcome_of(
      {"sh", "-c", "ulimit -f 16; exec \"$@\"", "sh", program(), "train", "--resume", folder / "run"});
  EXPECT_TRUE(full_disk.status == 1 && contains(full_disk.err, "cannot write") &&
              contains(full_disk.err, "--resume"));
  EXPECT_TRUE(content_of(folder / "run/checkpoint.safetensors") == checkpoint);

  const Outcome diverged = foregrad(train("sgear", "wild") + sets({"optimizer=sgd", "lr=1e6", "epochs=50",
                                                                   "checkpoint_minutes=0", "batch_size=4"}));
  EXPECT_TRUE(diverged.status == 1 && contains(diverged.err, "diverged"));
  for (const auto& [name, x] : read_safetensors(folder / "wild/checkpoint.safetensors").group()) {
    EXPECT_TRUE(std::isfinite(sum(x).item())) << name;
  }
}

TEST_F(Workflow, ReproduceRunsFoldsAndSkipsWhatIsFinished) {
  Json file = read_json(folder / "annotations.json");
  for (int i = 0; Json & video : file["database"]) video["split"] = i++ % 4 + 1;
  write_json(folder / "annotations.json", file);
  const Words command =
      Words{"reproduce",     "hat-egtea",         "--rows",
            "oat",           "--annotations",     folder / "annotations.json",
            "--features",    folder / "features", "--out",
            folder / "table"} +
      sets({"hidden_dim=8", "ffn_dim=8", "enc_layers=1", "dec_layers=1", "epochs=1", "lr=0.01"});
  EXPECT_EQ(result_of(command + Words{"--max-steps", "1"})["finished"], false);
  const Json table = result_of(command);
  double mean = 0;
  for (int fold = 1; fold <= 4; ++fold) {
    mean += read_json(folder / text("table/oat-fold", fold, "-seed1-last/scores.json"))["average_map"]
                .get<double>() /
            4;
  }
  EXPECT_NEAR(table["rows"][0]["last"]["mean"], mean, 1e-12);
  EXPECT_NEAR(table["rows"][0]["published"], 0.196, 1e-12);
  EXPECT_EQ(read_json(folder / "table/oat-fold3-seed1-best/scores.json")["num_videos"], 1);

  EXPECT_EQ(result_of(command + sets({"micro_batch=4"})), table);
  EXPECT_TRUE(refused(command + sets({"lr=0.5"}), "other settings"));
}

TEST_F(Workflow, ImportsTheAuthorsCheckpoints) {
  const Words data = {"--annotations", kFixture / "annotations.json", "--features", kFixture / "features"};
  const Words import = Words{"import", "tests/golden/stores/model.pth.tar", "--out", folder / "run"} + data;
  EXPECT_TRUE(refused(import + Words{"--recipe", kFixture / "hat/config.json", "--set", "anchors=4,8"},
                      "do not fit"));
  result_of(import + Words{"--suppression", "tests/golden/stores/suppression.pth.tar", "--recipe",
                           kFixture / "hat/config.json"});
  EXPECT_EQ(result_of({"eval", folder / "run"})["ap"],
            result_of(Words{"eval", kFixture / "hat"} + data)["ap"]);

  TensorMap weights = read_safetensors(kFixture / "sgear/model.safetensors").group(), older;
  for (const auto& [name, x] : weights) {
    older[name == "vis_prototypes" ? "module.org_gamma" : "module." + name] = x;
  }
  older["module.future_predictor.gpt_model.h.0.attn.masked_bias"] = zeros({1});
  write_safetensors(folder / "older.safetensors", older);
  result_of({"import", folder / "older.safetensors", "--out", folder / "sgear", "--recipe",
             kFixture / "sgear/config.json", "--set", "standardize=false"});
  for (const auto& [name, x] : read_safetensors(folder / "sgear/model.safetensors").group()) {
    EXPECT_EQ(x.values(), weights.at(name).values());
  }
}

TEST_F(Workflow, InputPastTheLimitsIsRefused) {
  std::filesystem::resize_file(folder.write("huge.csv", "video"), uint64_t{1} << 30);
  std::filesystem::resize_file(folder.write("huge.json", "{"), uint64_t{3} << 30);
  EXPECT_TRUE(refused({"check", "--annotations", folder / "huge.csv"}, "larger than the limit"));
  EXPECT_TRUE(refused({"check", "--annotations", folder / "huge.json"}, "larger than the limit"));
  EXPECT_TRUE(
      refused({"check", "--annotations", folder.write("deep.json", std::string(100000, '['))}, "nested"));
}

TEST(DetectionScores, HaveIntervalsAndThresholds) {
  std::vector<Video> truth = {{"v", "test", 1800, {{0, 10, "a"}}}, {"w", "test", 1800, {{0, 10, "a"}}}};
  const Results results = {{"v", {{{0, 10, "a"}, 0.8, 12}, {{50, 60, "a"}, 0.3, 60}}}};
  const DetectionScores scores = score_detections(truth, results, {0.5});
  EXPECT_TRUE(scores.intervals.back().value().low < 0.05 && scores.intervals.back().value().high > 0.95);
  EXPECT_EQ(
      dump(scores.thresholds[1]),
      R"({"threshold":0.1,"precision":0.5,"recall":0.5,"f1":0.5,"false_alarms_per_hour":1.0,"delay":2.0})");
  EXPECT_TRUE(scores.best_threshold() > 0.3 && scores.best_threshold() <= 0.8);
  truth[0].group = truth[1].group = "one person";
  EXPECT_FALSE(score_detections(truth, results, {0.5}).intervals.back());
}

TEST(DetectionScores, CountFalseAlarmsOfAClassThatTheTruthLacks) {
  const std::vector<Video> truth = {{"v", "test", 3600, {{0, 10, "walk"}}}};
  Results results = {{"v", {{{0, 10, "walk"}, 0.9, {}}}}};
  results[0].second.resize(10, {{100, 110, "fall"}, 0.9, {}});
  const DetectionScores scores = score_detections(truth, results, {0.5});
  EXPECT_EQ(scores.thresholds[9]["precision"], 0.1);
  EXPECT_EQ(scores.thresholds[9]["false_alarms_per_hour"], 9);
  EXPECT_EQ(scores.num_absent_class_predictions, 9);
  EXPECT_EQ(scores.average_map(), 1);
}

}  // namespace
}  // namespace fg
