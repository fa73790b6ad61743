#include <numeric>

#include "data/json.h"
#include "data/labels/labels.h"
#include "tests/support.h"
#include "train/hat/hat.h"
#include "train/hat/training.h"
#include "train/tasks/detection_metrics.h"

namespace fg::hat {
namespace {

Config config_of(const std::string& variant) {
  Config config;
  config.variant = variant;
  return config;
}

// Labels, online detection and scores against PyTorch:
// on made-up annotations, and on EGTEA's if they are here.
class Golden : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "synthetic") return;
    SKIP_WITHOUT_OUTSIDE_DATA();
    folder_ = kOutsideData / "golden";
    annotations_ = kOutsideData / "data/egtea/egtea_annotations_split1.json";
  }
  Path folder_ = "tests/golden", annotations_ = "tests/golden/annotations.json";
};

TEST_P(Golden, Labels) {
  const Safetensors golden = read_safetensors(folder_ / "hat-labels.safetensors");
  const Annotations annotations = read_labels(annotations_);
  const Json steps = Json::parse(golden.note("steps"));
  ASSERT_EQ(Json(annotations.classes()), Json::parse(golden.note("classes")));
  int compared = 0;
  for (Video video : annotations.videos) {
    if (!steps.contains(video.name)) continue;
    video.clock = Clock::stretched(steps[video.name], video.duration.value());
    const Dataset data{{video}, {Array(zeros({steps[video.name].get<int64_t>(), 1}))}};
    std::vector<int64_t> all(data.num_labelled_steps());
    std::iota(all.begin(), all.end(), 0);
    for (const std::string variant : {"released", "paper"}) {
      const Actions actions = training_actions(data, annotations.classes(), annotations_);
      RunSettings settings;
      settings.config = config_of(variant);
      const Targets ours = targets_in(training_samples(settings, data, actions).batch(all));
      const TensorMap theirs = golden.group(text(variant, '/', video.name, '/'));
      EXPECT_TRUE(passes(compare(ours.classes, theirs.at("classes"), 0))) << variant;
      EXPECT_TRUE(passes(compare(ours.snippet, theirs.at("snippet"), 0))) << variant;
      EXPECT_TRUE(passes(compare(ours.regression, theirs.at("regression"), 1e-9))) << variant;  // of 1000
      ++compared;
    }
  }
  EXPECT_EQ(compared, 4);
}

void expect_records(const std::vector<Proposal>& ours, const Json& theirs, const Json& classes, double unit) {
  ASSERT_EQ(ours.size(), theirs.size());
  ASSERT_FALSE(ours.empty());
  for (size_t i = 0; i < ours.size(); ++i) {
    ASSERT_EQ(classes[ours[i].label], theirs[i]["label"]) << i;
    ASSERT_NEAR(ours[i].time.start, theirs[i]["segment"][0].get<double>(), 1e-6) << i;
    ASSERT_NEAR(ours[i].time.end, theirs[i]["segment"][1].get<double>(), 1e-6) << i;
    ASSERT_NEAR(ours[i].score, theirs[i]["score"].get<double>(), 1e-6) << i;
    ASSERT_NEAR(static_cast<double>(ours[i].step) * unit, theirs[i]["gentime"].get<double>(), 1e-6) << i;
  }
}

TEST_P(Golden, OnlineDetection) {
  const Safetensors golden = read_safetensors(folder_ / "hat-online.safetensors");
  const Json expected = read_json(folder_ / "hat-online-expected.json");
  const Predictions predictions{golden.tensor("input/prob"), golden.tensor("input/regression")};
  const double unit = expected["duration"].get<double>() / static_cast<double>(predictions.steps());
  for (const std::string variant : {"released", "paper"}) {
    const Config config = config_of(variant);
    SuppressionNetwork network(config);
    network.load(golden.group("weight/" + variant + '/'));
    expect_records(detect_offline(config, predictions, unit), expected[variant]["nms"], expected["classes"],
                   unit);
    expect_records(detect_online(config, network, predictions, unit), expected[variant]["osn"],
                   expected["classes"], unit);

    OnlineDetector detector(config, network);
    std::vector<Tensor> rows, gates;
    for (int64_t t = 0; t < predictions.steps(); ++t) {
      detector.push(propose(config, predictions, t, unit));
      rows.push_back(slice(detector.recent_scores(), 1, config.osn_window() - 1, 1));
      gates.push_back(from_values({1, config.num_classes}, detector.gates()));
    }
    EXPECT_TRUE(near(concat(rows, 0), golden.tensor("output/" + variant + "/online_rows").values()));
    EXPECT_TRUE(passes(compare(concat(gates, 0), golden.tensor("output/" + variant + "/online_gate"), 1e-4)));
  }
}

TEST_P(Golden, SuppressionTraining) {
  const Safetensors golden = read_safetensors(folder_ / "hat-online.safetensors");
  const Predictions predictions{golden.tensor("input/prob"), golden.tensor("input/regression")};
  std::vector<int64_t> all(predictions.steps());
  std::iota(all.begin(), all.end(), 0);
  for (const std::string variant : {"released", "paper"}) {
    RunSettings settings;
    settings.config = config_of(variant);
    const SuppressionTables tables = make_suppression_tables(settings.config, predictions);
    EXPECT_TRUE(passes(compare(tables.scores, golden.tensor("output/" + variant + "/train_rows"), 1e-6)));
    EXPECT_TRUE(passes(compare(tables.labels, golden.tensor("output/" + variant + "/train_labels"), 0)));

    SuppressionNetwork network(settings.config);
    network.load(golden.group("weight/" + variant + '/'));
    SuppressionLearner learner(settings, network);
    const Losses losses = train_step(learner, {suppression_samples(settings.config, {tables}).batch(all)},
                                     {.keeps_gradients = true});
    EXPECT_TRUE(near(golden.tensor("loss/" + variant + "/osn"), {losses.total}, 1e-4));
    for (const auto& [name, weight] : network.parameters()) {
      EXPECT_TRUE(passes(compare(grad(weight), golden.tensor(text("grad/", variant, '/', name)), 1e-4)))
          << name;
    }
  }
}

TEST_P(Golden, Scores) {
  const Json expected = read_json(folder_ / "hat-eval-expected.json");
  const Results results = read_results(folder_ / "hat-eval-predictions.json");
  const Json all =
      score_detections(read_labels(annotations_).subset("test"), results, RunSettings().tious).to_json();
  Json shared;  // we print more than the oracle does
  for (const auto& entry : expected.items()) shared[entry.key()] = all.at(entry.key());
  const Json ours = shared.flatten(), theirs = expected.flatten();
  ASSERT_EQ(ours.size(), theirs.size());
  for (const auto& [key, value] : theirs.items()) {
    if (value.is_number()) {
      EXPECT_NEAR(ours.at(key).get<double>(), value.get<double>(), 1e-9) << key;
    } else {
      EXPECT_EQ(ours.at(key), value) << key;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Hat, Golden, testing::Values("synthetic", "egtea"),
                         [](const auto& kind) { return kind.param; });

TEST(Hat, FocalRatiosAreFiniteWhenAllClassesAreAlike) {
  for (const Device device : available_devices()) {
    Config config;
    config.num_classes = 1;
    const Options on{.device = device};
    AdaptiveFocalLoss loss(config, on);
    loss.observe(ones({2, 2}, on), from_values({2, 2}, {0, 1, 0, 1}, on));
    loss.update();
    EXPECT_TRUE(near(loss.ratios(), {0.5})) << device;
  }
}

TEST(Hat, FocalStatisticsAgreeOnEveryDevice) {
  for (const char* variant : {"paper", "released"}) {
    const auto statistics = [=](Args a) {
      AdaptiveFocalLoss loss({.variant = variant, .num_classes = 37}, a[0].options());
      loss.observe(a[0], a[1]);
      loss.observe(a[0] * a[0], a[1]);
      loss.update();
      return concat({reshape(loss.state().at("totals"), {-1}) / 50, loss.ratios()}, 0);
    };
    const std::vector inputs = {normal({43, 38}), 0.6 * dropout(ones({43, 38}), 0.4)};
    for (const Device device : available_devices()) {
      EXPECT_TRUE(passes(matches_reference(statistics, inputs, {.device = device})));
    }
  }
}

TEST(Hat, BackgroundSuppressionKeepsItsRatiosAtAHalf) {
  Config config;
  config.num_classes = 2;
  config.focal_adaptive = false;
  AdaptiveFocalLoss loss(config, {});
  loss.observe(uniform({2, 3}), from_values({2, 3}, {1, 0, 0, 0, 0, 1}));
  loss.update();
  EXPECT_TRUE(near(loss.ratios(), {0.5, 0.5}));
}

TEST(Hat, SlidingGivesWhatEachWindowGivesAlone) {
  Dice dice;
  for (int trial = 0; trial < 24; ++trial) {
    const Config config{.variant = trial % 2 == 0 ? "paper" : "released",
                        .feat_dim = 5,
                        .hidden_dim = trial < 12 ? 8 : 64,  // the wide ones fold
                        .ffn_dim = 8,
                        .short_len = dice(1, 4),
                        .history_len = trial % 4,
                        .history_tokens = 3,
                        .anchors = {1, 2},
                        .enc_layers = dice(1, 2),
                        .dec_layers = dice(1, 2),
                        .compress_layers = 2,
                        .compress_heads = 1 << dice(0, 2),
                        .fuse_layers = 1};
    Network network(config);
    network.to({DType::float64});
    TensorMap weights = network.state();  // at first, the tokens and the attention's biases are 0
    for (auto& [name, weight] : weights) weight = weight + 0.1 * normal(weight.shape(), weight.options());
    network.load(weights);
    network.set_training(false);
    const int64_t length = config.window();
    const Tensor video = normal({length + 40, 5}, {DType::float64});
    SlidingNetwork sliding(network, /*ahead=*/dice(0, 5));
    for (int64_t first = 0, count = 0; first < 30; first += count) {
      if (first == 0 || dice(0, 5) == 0) sliding.restart(slice(video, 0, first += dice(0, 2), length - 1));
      count = dice(1, 4);
      const Tensor windows = video.view({count, length, 5}, {5, 5, 1}, first * 5);
      ASSERT_TRUE(passes(compare(sliding(slice(video, 0, first + length - 1, count)).class_logits,
                                 network(windows).class_logits, 1e-11)))
          << trial;
    }
  }
}

TEST(Hat, AReplayedStreamOnTheEmulatorFollowsTheCpu) {
  Network network({.feat_dim = 5,
                   .hidden_dim = 8,
                   .ffn_dim = 8,
                   .short_len = 2,
                   .history_len = 3,
                   .history_tokens = 2,
                   .anchors = {1, 2},
                   .enc_layers = 1,
                   .enc_heads = 1,
                   .dec_layers = 1,
                   .compress_layers = 1,
                   .refine_layers = 0,
                   .integration = "concat"});
  const Windows windows({Array(normal({9, 5}))}, 5);
  const Predictions expected = Predictor(network, windows)(0, 9);
  network.to({.device = Device::emu});
  Predictor on_emu(network, windows);
  for (const int64_t step : {0, 1, 2, 6, 7}) {
    EXPECT_TRUE(passes(compare(on_emu(step, 1).regression, slice(expected.regression, 0, step, 1), 1e-4)))
        << step;
  }
}

TEST(Hat, AHugeLengthGivesAFiniteProposal) {
  Config config;
  config.num_classes = 1;
  config.anchors = {2};
  const auto proposals =
      propose(config, {from_values({1, 1, 2}, {0.9, 0.1}), from_values({1, 1, 2}, {0.5, 1e30})}, 0, 1);
  ASSERT_EQ(proposals.size(), 1U);
  EXPECT_DOUBLE_EQ(proposals[0].time.start, 1 - 2 * std::exp(30));
}

}  // namespace
}  // namespace fg::hat
