#include "train/hat/training.h"
#include "data/json.h"
#include "engine/emu/streams.h"
#include "engine/storage.h"
#include "tests/support.h"
#include "train/model.h"
#include "train/sgear/inputs.h"
#include "train/tasks/detection_metrics.h"

namespace fg {
namespace {

// Two steps on w^2 / 2 from w = 1, with lr 0.1 and weight decay 0.5.
template <class Method, class... MethodOptions>
Tensor after_two_steps(MethodOptions... options) {
  Tensor w = parameter(ones({1}, {DType::float64}));
  Method optimizer({{{{"w", w}}, 0.1, 0.5}}, options...);
  for (int step = 0; step < 2; ++step) {
    optimizer.zero_grad();
    backward(w * w / 2);
    optimizer.step();
  }
  return w;
}

TEST(Optimizers, MatchPyTorch) {
  EXPECT_TRUE(near(after_two_steps<Adam>(), {0.800412229032}, 1e-10));
  EXPECT_TRUE(near(after_two_steps<AdamW>(), {0.708248444366}, 1e-10));
  EXPECT_TRUE(near(after_two_steps<Sgd>(SgdOptions{0.9}), {0.5875}, 1e-10));
  EXPECT_TRUE(near(after_two_steps<Sgd>(SgdOptions{0.9, true}), {0.389725}, 1e-10));
}

TEST(Optimizers, GiveEachGroupItsRate) {
  const Tensor a = parameter(ones({1})), b = parameter(ones({1})), unused = parameter(ones({1}));
  Sgd sgd({{{{"a", a}}, 1}, {{{"b", b}}, 0.25}, {{{"unused", unused}}, 1, 1}});
  backward(a + b);
  sgd.step(/*rate_factor=*/2);
  EXPECT_EQ(concat({a, b, unused}, 0).values(), (Values{-1, 0.5, 1}));
  EXPECT_THROW(Sgd({{{{"a", a}}, 1}, {{{"a", a}}, 1}}), Error);
}

TEST(Schedules, FollowTheirFormulas) {
  EXPECT_EQ(step_decay(3)(2.99), 1);
  EXPECT_DOUBLE_EQ(step_decay(3)(6), 0.01);
  EXPECT_DOUBLE_EQ(warmup_cosine(2, 10, 4)(0.5), 0.25);
  EXPECT_DOUBLE_EQ(warmup_cosine(0, 10, 4)(5), 0.5);
  EXPECT_EQ(warmup_cosine(1, 1, 1)(0), 1);
}

// Fits y = 2x.
struct Line : Learner {
  Module& model() override { return layer; }
  Optimizer& optimizer() override { return adam; }
  std::vector<LossTerm> terms(const Batch& batch) const override {
    return {{"error", 1, static_cast<double>(batch.at("x").numel())}};
  }
  std::vector<Tensor> forward(const Batch& part) override {
    return {sum(abs(layer(part.at("x")) - 2 * part.at("x")))};
  }

  Linear layer{1, 1};
  Adam adam{{{layer.parameters(), 0.1}}};
};

TEST(Step, ADivergedLossChangesNoWeight) {
  Line line;
  const double before = line.layer.weight.item();
  EXPECT_TRUE(contains(error_of<Error>([&] {
                         train_step(line, {Batch{{"x", full({1, 1}, INFINITY)}}});
                       }),
                       "diverged"));
  EXPECT_EQ(line.layer.weight.item(), before);
}

TEST(Loop, VisitsEverySampleOnceAnEpochAndKeepsTheFirstBest) {
  const Scratch folder;
  Line line;
  std::vector<int64_t> seen, sizes;
  const Samples samples{7, [&](std::span<const int64_t> indices) {
                          seen.insert(seen.end(), indices.begin(), indices.end());
                          sizes.push_back(std::ssize(indices));
                          return Batch{{"x", ones({std::ssize(indices), 1})}};
                        }};
  Values weights;
  const auto rating = [&] {
    weights.push_back(line.layer.weight.item());
    return weights.size() == 1 ? 0.1 : 0.5;
  };
  Loop loop(RunFolder(folder / ""), {.batch_size = 4, .epochs = 3});
  ASSERT_TRUE(loop.fit({"line", line, samples, step_decay(9), rating, /*keeps_best=*/true}));
  EXPECT_EQ(sizes, (std::vector<int64_t>{4, 3, 4, 3, 4, 3}));
  EXPECT_TRUE(std::is_permutation(seen.begin(), seen.begin() + 7, std::array{0, 1, 2, 3, 4, 5, 6}.begin()));
  EXPECT_FALSE(std::equal(seen.begin(), seen.begin() + 7, seen.begin() + 7));
  EXPECT_EQ(loop.kept_epoch(), 2);
  EXPECT_EQ(line.layer.weight.item(), weights.at(1));
}

hat::RunSettings tiny_settings() {
  hat::RunSettings settings;
  settings.assign({"feat_dim=5", "hidden_dim=8", "ffn_dim=8", "short_len=4", "history_len=4", "anchors=2,4"});
  return settings;
}

TEST(Step, InSteadyStateAsksTheSystemForNoTensorMemory) {
  const hat::RunSettings settings = tiny_settings();
  hat::NetworkLearner learner(settings, hat::Network(settings.config));
  const Batch batch =
      hat::as_batch(normal({3, 8, 5}), hat::make_targets(settings.config, std::vector<hat::Moment>(3)));
  for (int step = 0; step < 2; ++step) train_step(learner, {batch});
  const int64_t before = memory_stats(Device::cpu).system_allocations;
  const Losses losses = train_step(learner, {batch});
  EXPECT_EQ(memory_stats(Device::cpu).system_allocations, before);
  EXPECT_EQ(losses.terms.at("regression"), 0);  // no anchor matches
}

TEST(Step, RecomputingGivesTheSameGradientsFromLessMemory) {
  const Batch batch = hat::as_batch(normal({3, 8, 5}),
                                    hat::make_targets(tiny_settings().config, std::vector<hat::Moment>(3)));
  hat::Network start(tiny_settings().config);
  start.to({DType::float64});
  std::map<bool, int64_t> saved;
  std::map<bool, TensorMap> weights;
  for (const bool recompute : {false, true}) {
    hat::RunSettings settings = tiny_settings();
    settings.loop.recompute = recompute;
    hat::NetworkLearner learner(settings, cloned(start));
    const int64_t before = memory_stats(Device::cpu).used_bytes;
    learner.forward(batch);
    saved[recompute] = memory_stats(Device::cpu).used_bytes - before;
    train_step(learner, {batch}, {.keeps_gradients = true});
    weights[recompute] = learner.model().parameters();
  }
  EXPECT_LT(saved[true], saved[false] / 4);
  for (const auto& [name, weight] : weights[false]) {
    EXPECT_TRUE(passes(compare(grad(weights[true][name]), grad(weight), 1e-12))) << name;
  }
}

TEST(Step, GivesWhatThePlainStepGives) {
  const hat::RunSettings settings = tiny_settings();
  const Batch batch =
      hat::as_batch(normal({3, 8, 5}), hat::make_targets(settings.config, std::vector<hat::Moment>(3)));
  hat::Network start(settings.config);
  start.to(DType::float64);
  for (const int64_t micro_batch : {0, 2}) {
    const double tolerance = micro_batch == 0 ? 0 : 1e-9;  // parts are summed in another order
    hat::NetworkLearner fast(settings, cloned(start)), plain(settings, cloned(start));
    for (int step = 1; step <= 3; ++step) {
      const StepOptions options{.number = step, .micro_batch = micro_batch, .rate_factor = 0.5};
      EXPECT_NEAR(train_step(fast, {batch}, options).total, plain_step(plain, batch, options).total,
                  tolerance);
    }
    for (const TensorMap expected = plain.model().parameters();
         const auto& [name, weight] : fast.model().parameters()) {
      EXPECT_LE(sum(abs(weight - expected.at(name))).item(), tolerance) << name;
    }
  }
}

TEST(Step, UpdatingWithinBackwardGivesTheSameBits) {
  hat::RunSettings settings = tiny_settings();
  const Batch batch =
      hat::as_batch(normal({3, 8, 5}), hat::make_targets(settings.config, std::vector<hat::Moment>(3)));
  for (const bool recompute : {false, true}) {
    settings.loop.recompute = recompute;
    const hat::Network start(settings.config);
    hat::NetworkLearner within(settings, cloned(start)), after(settings, cloned(start));
    for (int step = 1; step < 3; ++step) {
      train_step(within, {batch}, {.number = step, .micro_batch = 2});
      train_step(after, {batch}, {.number = step, .micro_batch = 2, .keeps_gradients = true});
    }
    for (const TensorMap expected = after.model().parameters();
         const auto& [name, weight] : within.model().parameters()) {
      EXPECT_EQ(weight.values(), expected.at(name).values()) << name;
      EXPECT_FALSE(grad(weight).defined()) << name;
    }
  }
}

TEST(Step, OnAGpuNeverWaitsAndUpdatesInOneLaunch) {
  hat::RunSettings settings = tiny_settings();
  for (const char* stack : {"enc", "dec", "compress", "refine", "fuse"}) {
    settings.assign({text(stack, "_layers=1"), text(stack, "_heads=1")});
  }
  hat::Network network(settings.config);
  network.to({.device = Device::emu});
  hat::NetworkLearner learner(settings, network);
  const Batch batch =
      hat::as_batch(normal({1, 8, 5}), hat::make_targets(settings.config, std::vector<hat::Moment>(1)));
  const int64_t waits = emu::activity.host_waits;
  const PendingLosses losses = start_step(learner, {batch});
  EXPECT_EQ(emu::activity.host_waits, waits);
  EXPECT_GT(losses.get().total, 0);

  const int64_t before = emu::activity.submissions;
  learner.optimizer().step();
  EXPECT_EQ(emu::activity.submissions - before, 2);  // the table, and the kernel
}

// Two layers, of which the first fills several of a kernel's pieces and ends within one.
template <class Method>
struct TwoLayers : Learner {
  TwoLayers(const Sequential& start, Device device) : layers(moved(cloned(start), device)) {}
  static Sequential moved(Sequential copy, Device device) {
    copy.to(device);
    return copy;
  }
  Module& model() override { return layers; }
  Optimizer& optimizer() override { return method; }
  std::vector<LossTerm> terms(const Batch& /*batch*/) const override { return {{"error", 1, 3}}; }
  std::vector<Tensor> forward(const Batch& part) override {
    return {sum(abs(layers(part.at("x").to(layers.options()))))};
  }

  Sequential layers;
  Method method{{{layers.parameters(), 0.1, /*weight_decay=*/5}}};
};

TEST(Step, GivesTheNormOfTheWholeGradient) {
  const Sequential start{Linear(301, 70), Linear(70, 2)};
  const Batch batch{{"x", normal({3, 301})}};
  TwoLayers<Sgd> plain(start, Device::reference);
  plain_step(plain, batch);
  double squares = 0;
  for (const auto& [name, weight] : plain.layers.parameters()) {
    for (const double g : grad(weight).values()) squares += g * g;
  }
  const auto norm_of = [&](Learner&& learner) {
    return start_step(learner, {batch}, {.micro_batch = 2}).gradient_norm.get().value();
  };
  for (const Device device : {Device::reference, Device::cpu, Device::emu}) {
    EXPECT_NEAR(norm_of(TwoLayers<Sgd>(start, device)) / std::sqrt(squares), 1, 1e-5) << device;
    EXPECT_NEAR(norm_of(TwoLayers<Adam>(start, device)) / std::sqrt(squares), 1, 1e-5) << device;
  }
  const int threads = num_threads();
  Values by_threads;
  for (const int count : {1, 3}) {
    set_num_threads(count);
    by_threads.push_back(norm_of(TwoLayers<Adam>(start, Device::cpu)));
  }
  set_num_threads(threads);
  EXPECT_EQ(by_threads[0], by_threads[1]);
}

TEST(Settings, TakeValuesAsPeopleTypeThem) {
  hat::RunSettings settings;
  settings.assign({"Anchors=[2, 4]", "tious=0.5", "batch-size = 1e2", "anticipation=False",
                   "variant=\"Paper\"", "seed=010"});
  EXPECT_EQ(settings.config.anchors, (std::vector<int64_t>{2, 4}));
  EXPECT_EQ(settings.tious, Values{0.5});
  EXPECT_EQ(text(settings.loop.batch_size, settings.config.anticipation, settings.config.variant,
                 settings.loop.seed),
            "1000paper10");
}

TEST(Settings, RefuseWithTheKeyTheValueAndTheFix) {
  const auto fault = [](const std::string& assignment) {
    return error_of([&] {
      hat::RunSettings settings;
      settings.assign({assignment});
      settings.validate();
    });
  };
  EXPECT_TRUE(contains(fault("hiden_dim=8"), "The nearest is hidden_dim"));
  EXPECT_TRUE(contains(fault("epochs=2.5"), "epochs is \"2.5\"; it must be a whole number from 1"));
  EXPECT_TRUE(contains(fault("integration=sum"), "one of decoder, avg_pool, concat, nlb"));
  EXPECT_TRUE(contains(fault("enc_heads=3"), "must divide hidden_dim"));
  EXPECT_TRUE(contains(fault("anchors=4,2"), "ascend"));
  EXPECT_TRUE(contains(fault("hidden_dim=65536"), "GiB"));
  for (const char* bad : {"lr", "lr=", "lr=nan", "dropout=1", "anchors=", "anchors=2,,4"}) {
    EXPECT_NE(fault(bad), kNothingThrown) << bad;
  }
}

TEST(Recipes, AreValidAndMarkWhatIsInferred) {
  const auto load = [](auto settings, const std::string& name, const std::string& model) {
    apply_recipe(name, model_named(model), settings);
    return settings;
  };
  for (const Recipe& recipe : model_named("hat").recipes) {
    EXPECT_NO_THROW(load(hat::RunSettings(), recipe.name, "hat").validate());
  }
  for (const Recipe& recipe : model_named("sgear").recipes) {
    sgear::RunSettings settings = load(sgear::RunSettings(), recipe.name, "sgear");
    settings.complete();
    EXPECT_NO_THROW(settings.validate());
    EXPECT_EQ(settings.config.use_pa, recipe.name != "ek100-recognition");
    EXPECT_EQ(settings.config.w_sem == 0, recipe.name == "ek100-features");
    if (!settings.config.from_frames()) continue;
    EXPECT_EQ(settings.resize_max, settings.config.image_size == 384 ? 425 : 280);
  }
  EXPECT_TRUE(load(hat::RunSettings(), "EGTEA", "hat").keys_from(Source::inferred).empty());
  EXPECT_EQ(load(hat::RunSettings(), "epic", "hat").source("batch_size"), Source::inferred);
  EXPECT_EQ(load(hat::RunSettings(), "thumos", "hat").config.window(), 320);
}

TEST(Defaults, RecomputeOnlyWhereFramesWouldNotFitIn16Gb) {
  const auto recomputes = [](const std::vector<std::string>& assignments) {
    sgear::RunSettings settings;
    settings.assign(assignments);
    settings.complete();
    return settings.loop.recompute;
  };
  EXPECT_TRUE(recomputes({"path=frames"}));
  for (const char* less : {"recompute=false", "image_size=224", "freeze_backbone=true", "path=features"}) {
    EXPECT_FALSE(recomputes({"path=frames", less})) << less;
  }
}

TEST(Defaults, AreValidForAnyDataAndKeepWhatWasGiven) {
  Dice dice;
  for (int trial = 0; trial < 200; ++trial) {
    const double scale = std::exp2(dice(-6, 12));
    hat::Actions actions(1, std::vector<hat::Action>(int64_t{1} << dice(0, 14)));
    for (hat::Action& action : actions[0]) action.time.end = scale * static_cast<double>(dice(1, 10));
    hat::RunSettings settings;
    if (trial % 2 == 1) settings.assign({"short_len=9", "hidden_dim=36"});
    hat::derive_settings(actions, int64_t{1} << dice(0, 24), settings);
    ASSERT_NO_THROW(settings.validate()) << settings.listing();
    ASSERT_LE(settings.config.anchors.back(), settings.config.short_len);
    ASSERT_TRUE(trial % 2 == 0 || (settings.config.short_len == 9 && settings.config.ffn_dim == 72));
  }
}

TEST(DetectionScores, FollowAWorkedExample) {
  const std::vector<Video> truth = {{"v", "test", {}, {{0, 10, "a"}, {20, 30, "a"}, {5, 5, "b"}}}};
  const Results results = {{"v",
                            {{{0, 10, "a"}, 0.9, 8},
                             {{0, 10, "a"}, 0.8, 9},
                             {{20, 25, "a"}, 0.7, 26},
                             {{5, 5, "b"}, 1, 5},
                             {{0, 1, "c"}, 1, 1}}}};
  const DetectionScores scores = score_detections(truth, results, {0.5, 0.6});
  EXPECT_EQ(scores.ap.at("a"), (Values{(1 + 2.0 / 3) / 2, 0.5}));
  EXPECT_EQ(scores.ap.at("b"), (Values{0, 0}));
  EXPECT_EQ(scores.average_aedt(), (-3 - 2) / 2.0);
  EXPECT_EQ(scores.num_predictions, 4);
  EXPECT_TRUE(score_detections(truth, {}, {0.5}).to_json()["average_aedt"].is_null());
}

}  // namespace
}  // namespace fg
