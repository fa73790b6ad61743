// Every command has the same subsets, and none tests a run on what it has learnt from.
#include "train/inputs/subsets.h"
#include "data/labels/labels.h"
#include "data/stores/store.h"
#include "tests/train/program.h"
#include "train/run/run_folder.h"

namespace fg {
namespace {

// Videos v0, v1, ... in these subsets and groups.
std::string subset_faults(const Words& subsets, const Words& groups = {},
                          const Words& in_use = {"train", "test"}) {
  Annotations annotations{"a.csv", {}};
  for (size_t i = 0; i < subsets.size(); ++i) {
    annotations.videos.push_back({text('v', i), subsets[i], {}, {}, i < groups.size() ? groups[i] : ""});
  }
  Faults faults;
  check_subsets(annotations, in_use, faults);
  return error_of([&] { faults.throw_if_any(); });
}

TEST(SubsetChecks, RefuseSlipsBlanksAndSharedGroups) {
  for (const char* slip : {"trian", "tain", "trainn", "tarining", "tr", "train.", "tset", "tests", "Tst"}) {
    EXPECT_TRUE(contains(subset_faults({"train", "test", slip}), text("\"v2\" is \"", slip, '"')));
  }
  for (const char* other : {"Training", "val", "holdout", "unused", "extra", "dev", "test_b", "train2"}) {
    EXPECT_EQ(subset_faults({"train", "test", other}), kNothingThrown);
  }
  EXPECT_EQ(subset_faults({"fold1", "fold2", "fold3"}, {}, {"fold1", "fold2"}), kNothingThrown);
  EXPECT_TRUE(contains(subset_faults({"train", "test", ""}), "none for 1 video: \"v2\""));
  EXPECT_TRUE(contains(subset_faults({"train", "test"}, {"p1", "P1"}), "the group \"P1\""));
  EXPECT_EQ(subset_faults({"train", "Training", "test"}, {"p1", "p1", "p2"}), kNothingThrown);
}

// EGTEA's lists for anticipation share each video between subsets.
TEST(TrainedOn, GoesBySampleWherePublishedListsDo) {
  Annotations lists{"", {{"v", "training", {}, {{0, 1, "a"}}}, {"v", "validation", {}, {{2, 3, "a"}}}}};
  lists.lists_samples = true;
  TrainedOn record;
  record.add({lists.videos[0]}, lists);
  record = TrainedOn::from_json(record.to_json());
  EXPECT_EQ(record.exposures(lists.videos, lists), (std::vector{Exposure::trained, Exposure::none}));
  lists.lists_samples = false;
  EXPECT_EQ(record.exposures({lists.videos[1]}, lists), std::vector{Exposure::trained});
}

TEST(RunPaths, AreRelativeAndLeaveHubNamesAlone) {
  const Json config = {{"data", {{"annotations", "/no/study/a.csv"}, {"videos", ""}}},
                       {"settings", {{"extractor", "/no/study/vit"}, {"backbone", "google/vit"}}}};
  const Json stored = with_relative_paths(config, "/no/study/run");
  EXPECT_EQ(dump(stored), R"({"data":{"annotations":"../a.csv","videos":""},)"
                          R"("settings":{"extractor":"../vit","backbone":"google/vit"}})");
  EXPECT_EQ(with_absolute_paths(stored, "/no/study/run"), config);
}

class OneDataSet : public testing::Test {
 protected:
  OneDataSet() {
    write_synthetic_videos(folder / "", {.train_videos = 4, .test_videos = 2, .steps = 40, .width = 5});
  }

  // With a cell under `heading` for each of the first videos.
  std::string sheet(const std::string& name, const std::string& heading, const Words& cells) const {
    std::string rows = text("video,start,end,label,duration,", heading, '\n');
    const std::vector<Video> videos = read_labels(folder / "annotations.json").videos;
    for (size_t i = 0; i < cells.size(); ++i) {
      for (const Segment& one : videos[i].segments) {
        rows += text(videos[i].name, ',', one.start, ',', one.end, ',', one.label, ',', *videos[i].duration,
                     ',', cells[i], '\n');
      }
    }
    return folder.write(name, rows);
  }
  std::string plain_sheet() const { return sheet("plain.csv", "note", Words(6, "")); }

  Words train(const std::string& model, const std::string& run, const std::string& labels) const {
    return Words{"train", model,       "--annotations", labels, "--features", folder / "features",
                 "--out", folder / run} +
           (model == "hat" ? sets({"epochs=1", "hidden_dim=8", "history_len=4", "postprocess=nms"})
                           : sets({"epochs=1", "decoder_dim=8", "decoder_depth=1", "num_frames=4"}));
  }

  const Scratch folder;
  const std::string json = folder / "annotations.json", run = folder / "run";
  const Words swapped = {"test", "test", "train", "train", "train", "train"};
};

TEST_F(OneDataSet, NoCommandTestsOnTrainingVideosOrTheirGroups) {
  const std::string people =
      sheet("a.csv", "subset,person", {"train,a", "train,a", "train,b", "val,c", "test,d"});
  result_of(train("hat", "run", people) + sets({"val_subset=val"}));
  EXPECT_FALSE(contains(content_of(run + "/config.json"), "\"a\""));
  const Json own = result_of({"eval", run});
  EXPECT_EQ(text(own["num_videos"], own["num_unlabelled_videos"], own["is_training_subset"]), "11false");
  EXPECT_EQ(result_of({"eval", run, "--subset", "train"})["is_training_subset"], true);

  const Json unsplit = result_of({"eval", run, "--annotations", plain_sheet()});
  EXPECT_EQ(unsplit["num_videos"], 2);  // video5, and the new video6
  const Json grouped =
      result_of({"eval", run, "--annotations", sheet("b.csv", "person", {"", "", "", "", "", "A"})});
  EXPECT_EQ(text(grouped["num_videos"], grouped["num_excluded_videos"]), "11");
  EXPECT_EQ(grouped["map"], own["map"]);

  const Words resplit = {"--annotations", sheet("c.csv", "subset", swapped)};
  for (const Words& command : {Words{"eval", run}, Words{"report", run},
                               Words{"score", "--predictions", run + "/predictions.json"}}) {
    EXPECT_TRUE(refused(command + resplit, R"(was trained on "video1", "video2")"));
  }
  const std::string on_validation = sheet("d.csv", "subset", {"train", "train", "train", "test"});
  EXPECT_TRUE(refused({"eval", run, "--annotations", on_validation}, "chose its epoch on \"video4\""));
  EXPECT_TRUE(refused(train("hat", "same", json) + sets({"test_subset=train"}), "are both"));
}

TEST_F(OneDataSet, ARunKnowsWhatEarlierRunsWereTrainedOn) {
  result_of(train("sgear", "first", json));
  const std::string resplit = sheet("a.csv", "subset", swapped);
  for (const char* flag : {"--init", "--prototypes"}) {
    EXPECT_TRUE(
        refused(train("sgear", "run", resplit) + Words{flag, folder / "first"}, "trained on \"video1\""));
  }
  result_of(train("sgear", "run", plain_sheet()) + Words{"--init", folder / "first"} +
            sets({"test_share=0.5"}));
  const Json split = read_json(run + "/config.json")["data"]["split"];
  EXPECT_EQ(std::count(split.begin(), split.end(), "test"), 2);
  EXPECT_EQ(text(split["video5"], split["video6"]), R"("test""test")");

  result_of(train("sgear", "second", resplit) + Words{"--init", folder / "first"} +
            sets({"test_subset=none"}));
  EXPECT_TRUE(
      refused({"fuse", folder / "first", folder / "second"}, "second, which was trained on \"video5\""));
  std::filesystem::remove_all(folder / "first");
  EXPECT_TRUE(refused({"eval", folder / "second", "--subset", "test"}, "trained on \"video1\""));
}

TEST_F(OneDataSet, AVideoThatChoseAnEarlierEpochIsNotDrawnForTesting) {
  const std::string first = sheet("a.csv", "subset", {"train", "train", "val", "val", "val", "test"});
  result_of(train("sgear", "first", first) + sets({"val_subset=val"}));
  result_of(train("sgear", "run", plain_sheet()) + Words{"--init", folder / "first"} +
            sets({"test_share=0.5"}));
  const Json split = read_json(run + "/config.json")["data"]["split"];
  EXPECT_EQ(std::count(split.begin(), split.end(), "test"), 1);
  EXPECT_EQ(split["video6"], "test");
}

TEST_F(OneDataSet, FuseMakesTheLogitsThatARunDidNotSave) {
  result_of(train("sgear", "run", json) + sets({"exclude_videos=video6"}));
  const Json whole = result_of(train("sgear", "whole", json))["test"];
  const Json fused = result_of({"fuse", folder / "whole:0", run + ":1"});
  EXPECT_EQ(fused["num_samples"], whole["num_samples"]);
  EXPECT_EQ(fused["class_mean_top1"], whole["class_mean_top1"]);
  EXPECT_TRUE(refused({"fuse", run + ":0"}, "every weight is 0"));
}

TEST_F(OneDataSet, ARunInFormat1TellsWhatItCan) {
  const Path fixture = "tests/fixtures/format-1";
  Json file = read_json(fixture / "annotations.json");
  for (Json& video : file["database"]) video["subset"] = video["subset"] == "test" ? "train" : "test";
  write_json(folder / "swapped.json", file);
  for (Json& video : file["database"]) video.erase("subset");
  write_json(folder / "plain.json", file);
  for (const std::string model : {"hat", "sgear"}) {
    const Words eval = {"eval", fixture / model, "--features", fixture / "features", "--annotations"};
    const char* count = model == "hat" ? "num_videos" : "num_samples";
    EXPECT_EQ(result_of(eval + Words{folder / "plain.json"})[count],
              read_json(fixture / model / "scores.json")[count]);
    EXPECT_TRUE(refused(eval + Words{folder / "swapped.json"}, "may have been trained on \"video1\""));
  }
}

TEST_F(OneDataSet, ScoreGivesARunsOwnScore) {
  const std::string labels = plain_sheet();
  const Json trained = result_of(train("hat", "run", labels) + sets({"tious=0.05,0.6"}))["test"];
  const Words score = {"score", "--annotations", labels, "--predictions"};
  EXPECT_EQ(result_of(score + Words{run + "/predictions.json"})["map"], trained["map"]);
  std::filesystem::copy(run + "/predictions.json", folder / "copy.json");
  EXPECT_EQ(result_of(score + Words{folder / "copy.json"} + sets({"tious=0.05,0.6"}))["map"], trained["map"]);

  const Words ignoring = sets({"ignore_labels=" + read_labels(labels).classes().at(0)});
  EXPECT_EQ(result_of(score + Words{run + "/predictions.json"} + ignoring)["thresholds"],
            result_of(Words{"eval", run} + ignoring)["thresholds"]);
}

TEST_F(OneDataSet, ScoreRefusesResultsInAnotherUnit) {
  const auto rows = [](double scale, const std::string& last_cell) {
    std::string lines;
    for (int i = 1; i < 7; ++i) {
      lines += text("v,", scale * 10 * i, ',', scale * (10 * i + 4), ",cut,", last_cell, '\n');
    }
    return lines;
  };
  const auto score = [&](const std::string& duration, const std::string& results) {
    return Words{"score", "--annotations",
                 folder.write("a.csv", "video,start,end,label,duration\n" + rows(1, duration)),
                 "--predictions", folder.write("p.csv", results)};
  };
  const std::string headings = "video,start,end,label,score\n";
  EXPECT_TRUE(refused(score("70", headings + rows(1000, "1")), "6 of 6 detections start after"));
  EXPECT_TRUE(refused(score("", headings + rows(25, "1")), "differ in their unit"));
  EXPECT_TRUE(refused(score("70", headings + rows(1.0 / 70, "1")), "differ in their unit"));
  EXPECT_TRUE(refused(score("70", headings + "v,10,4,cut,1\n"), "end before they start"));
  EXPECT_EQ(result_of(score("70", "video,start_ms,end_ms,label,score\n" + rows(1000, "1")))["average_map"],
            1);
}

TEST_F(OneDataSet, ScoreRefusesResultsOfOtherVideosOrClasses) {
  const std::string labels = folder.write(
      "a.csv",
      "video,start,end,label,subset\nt,1,3,pour,train\nu,1,3,pour,test\nv,1,3,pour,test\nw,1,3,cut,test\n");
  const auto score = [&](const std::string& rows) {
    return Words{"score", "--annotations", labels, "--predictions",
                 folder.write("p.csv", "video,start,end,label,score\n" + rows)};
  };
  const std::string pours = "U.mp4,1,3,Pour,0.5\nv,1,3,pour,0.5\n";
  EXPECT_EQ(result_of(score(pours + "w,1,3,cut,0.5\nt,5,6,pour,0.9\n"))["average_map"], 1);
  EXPECT_EQ(result_of(score(pours))["average_map"], 0.5);
  EXPECT_TRUE(refused(score(pours + "w,1,3,cutting,0.5\n"), R"("cutting". It has no detection of "cut")"));
  EXPECT_TRUE(refused(score(pours + "x,1,3,cut,0.5\n"), "lacks: \"x\""));
  EXPECT_EQ(result_of(score(pours + "x,1,3,cut,0.5\n") + sets({"exclude_videos=x"}))["average_map"], 0.5);
  EXPECT_TRUE(refused(score("t,1,3,pour,0.5\n"), "names no video of the subset"));
  EXPECT_TRUE(refused(score("u,1,3,pour,0.5\n"), "no results for 2 of 3 videos"));
  const std::string reversed =
      folder.write("a.json", R"({"u": {"annotations": [{"segment": [3, 1], "label": "pour"}]}})");
  EXPECT_TRUE(
      refused({"score", "--annotations", reversed, "--predictions", folder / "p.csv"}, "ends before"));
}

TEST_F(OneDataSet, ResumeTakesDataThatMovedAndNoOther) {
  for (const std::string model : {"hat", "sgear"}) {
    result_of(train(model, model, json) + sets({"epochs=3"}) + Words{"--max-steps", "1"});
    EXPECT_FALSE(contains(content_of(folder / (model + "/config.json")), folder / ""));
    const Words resume = {"train", "--resume", folder / model};
    Json file = read_json(json);
    file["database"]["video1"]["subset"] = "test";
    write_json(folder / "other.json", file);
    EXPECT_TRUE(refused(resume + Words{"--annotations", folder / "other.json"}, "other videos, subsets"));
    file = read_json(json);
    Json& end = file["database"]["video1"]["annotations"][0]["segment"][1];
    end = end.get<double>() + 0.5;
    write_json(folder / "other.json", file);
    EXPECT_TRUE(refused(resume + Words{"--annotations", folder / "other.json"}, "other segments"));

    const std::string copy = folder / (model + "-features");
    std::filesystem::copy(folder / "features", copy);
    result_of(resume + Words{"--features", copy, "--max-steps", "1"});
    write_npy(copy + "/video2.npy", normal({40, 5}));
    EXPECT_TRUE(refused(resume + Words{"--features", copy}, "other features"));
  }
  result_of(train("hat", "run", sheet("five.csv", "note", Words(5, ""))) + Words{"--max-steps", "1"});
  EXPECT_TRUE(
      refused({"train", "--resume", run, "--annotations", plain_sheet()}, "no subset for \"video6\""));

  const Scratch elsewhere;
  std::filesystem::rename(Path(json).parent_path(), elsewhere / "study");
  EXPECT_EQ(result_of({"train", "--resume", elsewhere / "study/hat"})["finished"], true);
}

}  // namespace
}  // namespace fg
