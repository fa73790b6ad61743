// The protocol of anticipation, against what the functions of S-GEAR's authors gave.
#include "train/tasks/anticipation.h"
#include "data/safetensors.h"
#include "tests/support.h"
#include "train/sgear/sgear.h"

namespace fg {
namespace {

class Protocol : public testing::Test {
 protected:
  Protocol() {
    const Values verbs = input("action_verb"), nouns = input("action_noun"), labels = input("label");
    for (size_t k = 0; k < verbs.size(); ++k) {
      annotations.table.push_back({text(k), "", std::llround(verbs[k]), std::llround(nouns[k])});
    }
    annotations.videos = {{"v", "validation", {}, {}}};
    for (size_t i = 0; i < labels.size(); ++i) {
      annotations.videos[0].segments.push_back({0, 1, text(labels[i]), text("S_", i)});
      for (const char* group : {"unseen", "tail_verb", "tail_noun", "tail_action"}) {
        if (input(group)[i] == 1) annotations.groups[group].insert(text("S_", i));
      }
    }
    for (const double verb : input("many_shot_verbs")) annotations.many_shot_verbs.insert(std::llround(verb));
    for (const double noun : input("many_shot_nouns")) annotations.many_shot_nouns.insert(std::llround(noun));
  }

  Values input(const std::string& name) const { return tensors.tensor("input/" + name).values(); }

  SampleLogits model(int64_t index) const {
    SampleLogits logits{{}, reshape(slice(tensors.tensor("input/logits"), 0, index, 1), {200, 120}), 1};
    for (int i = 0; i < 200; ++i) logits.samples.push_back({text("S_", i), 0});
    return logits;
  }

  ActionScores ensemble() const {
    std::vector<std::pair<SampleLogits, double>> weighted;
    for (const double weight : input("fusion_weights")) {
      weighted.emplace_back(model(std::ssize(weighted)), weight);
    }
    return fuse_scores(weighted, annotations.table);
  }

  const Safetensors tensors = read_safetensors("tests/golden/sgear-metrics.safetensors");
  const Json expected = read_json("tests/golden/sgear-metrics.json");
  Annotations annotations;
};

TEST_F(Protocol, MarginalsFusionAndMetrics) {
  const std::map<std::string, std::string> our_keys = {{"top1", "top1"},
                                                       {"top5", "top5"},
                                                       {"top1_class_mean", "class_mean_top1"},
                                                       {"recall5", "mean_top5_recall"},
                                                       {"recall5_many_shot", "mean_top5_recall_many_shot"},
                                                       {"recall5_unseen", "mean_top5_recall_unseen"},
                                                       {"recall5_tail", "mean_top5_recall_tail"}};
  for (const std::string kind : {"single", "fused"}) {
    const ActionScores scores =
        kind == "fused" ? ensemble() : fuse_scores({{model(0), 1}}, annotations.table);
    const Json ours = score_anticipation(scores, annotations, "val", 1);
    for (const std::string part : {"verb", "noun", "action"}) {
      if (kind == "fused" || part != "action") {
        EXPECT_TRUE(
            passes(compare(scores.of.at(part), tensors.tensor(text("output/", kind, '_', part)), 1e-6)));
      }
      for (const auto& [theirs, key] : our_keys) {
        EXPECT_NEAR(100 * (part == "action" ? ours : ours[part]).at(key).get<double>(),
                    expected["metrics"][kind][part].at(theirs), 1e-6)
            << kind << part << key;
      }
    }
  }
}

TEST_F(Protocol, FusionMatchesSamplesById) {
  const SampleLogits a{{{"x", 0}, {"y", 0}}, from_values({2, 2}, {1, 2, 3, 4}), 1},
      b{{{"z", 0}, {"x", 0}}, from_values({2, 2}, {5, 6, 7, 8}), 1};
  const ActionScores fused = fuse_scores({{a, 1}, {b, 10}}, {{"p", ""}, {"q", ""}});
  EXPECT_EQ(fused.of.at("action").values(), (Values{71, 82, 3, 4, 50, 60}));
  EXPECT_EQ(fused.rows.at("z"), 2);
}

TEST_F(Protocol, Submission) {
  const std::vector<Video> videos = {{"v", "test", {}, {{0, 1, "", "S_0"}, {0, 1, "", "S_dropped"}}}};
  const Json ours = Json::parse(submission_file(ensemble(), annotations.table, videos, {1, 4, 4})).flatten(),
             theirs = expected["submission"].flatten();
  EXPECT_EQ(ours.size(), theirs.size());
  for (const auto& [path, value] : theirs.items()) {
    ASSERT_TRUE(ours.contains(path)) << path;
    EXPECT_TRUE(value.is_string() ? ours[path] == value
                                  : std::abs(ours[path].get<double>() - value.get<double>()) < 5e-6)
        << path;
  }
}

TEST_F(Protocol, Schedule) {
  for (const Json& run : expected["schedule"]) {
    const double warmup = run["warmup_epochs"], batches = run["batches_per_epoch"];
    const Schedule schedule =
        warmup_cosine(warmup, warmup + run["cosine_epochs"].get<double>(), run["batches_per_epoch"]);
    for (double batch = 0; const double rate : run["lr"]) {
      EXPECT_NEAR(schedule(batch++ / batches), rate, 1e-12);
    }
  }
}

TEST_F(Protocol, FramesAndPastLabels) {
  const Json& sampling = expected["sampling"];
  sgear::Track track{{"v", "test", {}, {}}, 100000, {0, sampling["fps"]}};
  for (const Json& s : sampling["segments"]) {
    track.video.segments.push_back({s["start"], s["stop"], dump(s["action"])});
  }
  for (const Json& example : sampling["cases"]) {
    for (const std::string variant : {"paper", "released"}) {
      sgear::RunSettings settings;
      settings.set_all({{"variant", variant},
                        {"tau_a", example["tau_a"]},
                        {"num_frames", example["num_frames"]},
                        {"frame_rate", example["rate"]}},
                       "");
      settings.complete();
      std::map<int64_t, sgear::Clip> by_segment;
      for (const sgear::Clip& clip :
           sgear::cut_clips({&track, 1}, ClassNumbers(annotations.table), settings)) {
        by_segment[clip.segment - track.video.segments.data()] = clip;
      }
      EXPECT_EQ(by_segment.size() + example["dropped"].size(), sampling["segments"].size());
      for (const Json& clip : example["clips"]) {
        sgear::Clip& ours = by_segment.at(clip["segment"]);
        for (int64_t& frame : ours.frames) ++frame;  // the authors count from 1
        EXPECT_EQ(Json(ours.frames), clip["frames"]);
        EXPECT_EQ(Json(ours.past_labels), clip["past_labels_" + variant]);
      }
    }
  }
}

TEST(Clips, DerivedSettingsAreValidAndNeverObserveTheAction) {
  Dice dice;
  const std::vector<ActionClass> classes = {{"a", ""}, {"b", ""}};
  for (int trial = 0; trial < 200; ++trial) {
    const double pace = std::exp2(dice(-3, 6));
    sgear::Track track{{"v", "train", {}, {}}, 1 << 30, {0, static_cast<double>(dice(1, 600)) / 10}};
    for (int64_t i = dice(1, 50); i > 0; --i) {
      const double start = 20 + pace * static_cast<double>(100 * i + dice(0, 50)) / 100;
      track.video.segments.push_back({start, start + pace, classes[i % 2].name});
    }
    sgear::RunSettings settings;
    settings.assign({"num_classes=2", text("feature_dim=", dice(1, 3000)),
                     text("tau_a=", static_cast<double>(dice(1, 40)) / 10),
                     dice(0, 1) == 0 ? "path=frames" : "path=features",
                     dice(0, 1) == 0 ? "variant=paper" : "variant=released"});
    if (trial % 3 == 0) {
      settings.assign({text("image_size=", dice(8, 200)), text("decoder_dim=", dice(1, 300))});
    }
    sgear::derive_settings({&track, 1}, settings);
    settings.complete();
    ASSERT_NO_THROW(settings.validate()) << settings.listing();
    for (const bool training : {false, true}) {
      for (const auto& clip : cut_clips({&track, 1}, ClassNumbers(classes), settings,
                                        training ? settings.shifts : std::vector<int64_t>{0})) {
        ASSERT_TRUE(clip.frames[0] >= 0 && std::is_sorted(clip.frames.begin(), clip.frames.end()));
        ASSERT_LE(static_cast<double>(clip.frames.back()) + 0.98,
                  track.clock.rate * (clip.segment->start - (training ? 0 : settings.tau_a)));
      }
    }
  }
}

TEST(ClassMeans, FillAnEmptyClassFromItsVerbOrNounOrElseFromAll) {
  const std::vector<ActionClass> classes = {
      {"", "", 0, 0}, {"", "", 1, 1}, {"", "", 2, 2}, {"", "", 0, 1}, {"", "", 3, 3}};
  sgear::ClassMeans means(classes, 1);
  for (const auto& [label, value] : std::vector<std::pair<int64_t, float>>{{0, 1}, {0, 3}, {1, 4}, {2, 9}}) {
    means.add(label, &value);
  }
  EXPECT_TRUE(near(means.means(), {2, 4, 9, 3, 5}));
}

}  // namespace
}  // namespace fg
