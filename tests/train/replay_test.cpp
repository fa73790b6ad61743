// Steps that cannot be replayed must be right all the same. `selftest` replays the models' own.
#include "engine/emu/streams.h"
#include "engine/storage.h"
#include "layers/basic.h"
#include "tests/support.h"
#include "tests/train/program.h"
#include "train/run/step.h"

namespace fg {
namespace {

struct Classifier : Learner {
  explicit Classifier(Sequential start) : layers(on_emu(cloned(std::move(start)))) {}
  static Sequential on_emu(Sequential moved) {
    moved.to(Device::emu);
    return moved;
  }

  Module& model() override { return layers; }
  Optimizer& optimizer() override { return adam; }
  bool replayable() const override { return true; }
  std::vector<LossTerm> terms(const Batch& batch) const override {
    return {{"class", 1, static_cast<double>(batch.at("y").numel())}};
  }
  std::vector<Tensor> forward(const Batch& part) override {
    Tensor x = layers(part.at("x").to(Device::emu));
    for (int i = 0; i < temporaries; ++i) x = x + 1;
    const Tensor loss = sum(cross_entropy(x, part.at("y").to(Device::emu)));
    return {reads_result ? loss / loss.item() : loss};
  }

  Sequential layers;
  Adam adam{{{layers.parameters(), 0.1}}};
  bool reads_result = false;
  int temporaries = 0;
};

class ReplayedStep : public testing::Test {
 protected:
  void SetUp() override { set_precision(Precision::bf16); }
  void TearDown() override { set_precision(Precision::fp32); }

  static Batch batch_of(int64_t size) {
    return {{"x", normal({size, 4})}, {"y", uniform({size}, 0, 3).to(DType::int64)}};
  }

  void step_both(const std::vector<Batch>& batches, int64_t micro_batch = 0) {
    StepOptions options{.number = ++steps_, .micro_batch = micro_batch};
    const PendingLosses expected = start_step(eager_, batches, options);
    options.replay = &replay_;
    const PendingLosses found = start_step(replayed_, batches, options);
    EXPECT_EQ(found.get().total, expected.get().total) << "step " << steps_;
    EXPECT_EQ(found.gradient_norm.get(), expected.gradient_norm.get()) << "step " << steps_;
    for (const TensorMap weights = eager_.layers.state(); const auto& [name, x] : replayed_.layers.state()) {
      EXPECT_EQ(x.values(), weights.at(name).values()) << name << " in step " << steps_;
    }
  }

  Sequential start_{Dropout(0.3), Linear(4, 3)};
  Classifier eager_{start_}, replayed_{start_};
  StepReplay replay_{replayed_};
  int64_t steps_ = 0;
};

TEST_F(ReplayedStep, FollowsShapesPartsAndWritesToTheWeights) {
  for (const int64_t size : {3, 3, 3, 2, 3, 3}) step_both({batch_of(size)});
  EXPECT_EQ(replay_.launches(), 3);
  for (Classifier* one : {&eager_, &replayed_}) one->layers.load(start_.state());
  for (int step = 0; step < 2; ++step) step_both({batch_of(3)});
  replayed_.adam.zero_grad();
  step_both({batch_of(3)});
  EXPECT_EQ(replay_.launches(), 5);
  for (int step = 0; step < 3; ++step) step_both({batch_of(3), batch_of(1)}, /*micro_batch=*/2);
  EXPECT_EQ(replay_.launches(), 7);
}

TEST_F(ReplayedStep, ThatReadsAResultRunsAsUsual) {
  eager_.reads_result = replayed_.reads_result = true;
  for (int step = 0; step < 3; ++step) step_both({batch_of(3)});
  EXPECT_EQ(replay_.launches(), 0);
}

TEST_F(ReplayedStep, ReportsABadLabel) {
  for (int step = 0; step < 2; ++step) step_both({batch_of(3)});
  Batch bad = batch_of(3);
  bad["y"] = full({3}, 7, {DType::int64});
  EXPECT_TRUE(
      contains(error_of<Error>([&] { train_step(replayed_, {bad}, {.replay = &replay_}); }), "the index 7"));
  EXPECT_EQ(replay_.launches(), 2);
}

TEST_F(ReplayedStep, RecyclesItsMemoryAndIsFewSubmissions) {
  replayed_.temporaries = 60;
  const auto step = [&] { start_step(replayed_, {batch_of(3)}, {.replay = &replay_}); };
  step();
  const int64_t allocations = memory_stats(Device::emu).system_allocations;
  step();
  EXPECT_LT(memory_stats(Device::emu).system_allocations - allocations, 20);

  const emu::Activity before = emu::activity;
  step();
  EXPECT_EQ(emu::activity.host_waits, before.host_waits);
  // Four inputs, the graph, a copy of the losses, the update with its table, and the sum for the norm.
  EXPECT_EQ(emu::activity.submissions - before.submissions, 9);
}

// The counts follow from the layers, which are the paper's, and not from their widths.
TEST(Launches, OfAHatStepInBfloat16AreFew) {
  const Json counts = result_of(Words{"bench", "hat-train", "--device", "emu", "--precision", "bf16",
                                      "--batch", "2", "--warmup", "0", "--iters", "1"} +
                                sets({"feat_dim=8", "hidden_dim=8", "ffn_dim=8", "enc_heads=1", "dec_heads=1",
                                      "compress_heads=1", "refine_heads=1", "fuse_heads=1"}));
  EXPECT_LE(counts["launches"], 1000);
  EXPECT_LE(counts["casts"], 250);
  EXPECT_GT(counts["casts"], 0);
}

}  // namespace
}  // namespace fg
