// Through the real mpirun.
#include <csignal>
#include <thread>

#include "data/labels/labels.h"
#include "data/parse.h"
#include "data/process.h"
#include "tests/train/kitchen.h"
#include "train/run/progress.h"

namespace fg {
namespace {

class Ranks : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_installed("mpirun")) GTEST_SKIP() << "needs Open MPI";
    write_synthetic_videos(folder / "", {.train_videos = 3, .test_videos = 4, .steps = 70, .width = 9});
  }

  static Words mpirun(int count) {
    return {"mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "mpi_yield_when_idle", "1",
            "-n",     text(count),           program()};
  }
  static Json result_on(int count, const Words& arguments) {
    const Outcome outcome = outcome_of(mpirun(count) + arguments + Words{"--json"});
    if (outcome.status != 0) throw Error("status ", outcome.status, " on ", count, " ranks: ", outcome.err);
    return Json::parse(outcome.out);  // which fails if more than one rank printed
  }

  Words train(const std::string& model, const std::string& run) const {
    return Words{"train",         model,
                 "--annotations", folder / "annotations.json",
                 "--features",    folder / "features",
                 "--out",         folder / run} +
           sets(model == "hat"
                    ? Words{"epochs=2", "hidden_dim=8", "batch_size=16", "history_len=6", "focal_scale=2"}
                    : Words{"epochs=3", "batch_size=4"});
  }

  static void expect_same_losses(const Path& run, const Path& other, size_t steps) {
    const std::vector<Json> ours = log_of(run), theirs = log_of(other);
    for (size_t i = 0; i < steps; ++i) {
      for (const char* key : {"loss", "gradient_norm", "held_out_loss"}) {
        EXPECT_NEAR(ours.at(i).value(key, 1.0) / theirs.at(i).value(key, 1.0), 1, 1e-3)
            << run << ", " << key << " of step " << i + 1;
      }
    }
  }
  void expect_same_start(const Words& arguments, std::initializer_list<int> counts) const {
    const auto into = [&](int count) {
      Words words = arguments + Words{"--max-steps", "5", "--overwrite"};
      std::find(words.begin(), words.end(), "--out")[1] = folder / text("on", count);
      return words;
    };
    result_of(into(1));
    for (const int count : counts) {
      result_on(count, into(count));
      expect_same_losses(folder / text("on", count), folder / "on1", 5);
      EXPECT_EQ(read_json(folder / text("on", count, "/config.json"))["commands"][0]["ranks"], count);
    }
  }

  // Starts a long run, and returns once it has taken some steps.
  std::unique_ptr<Process> under_way() const {
    auto job = std::make_unique<Process>(mpirun(2) + train("hat", "run") + sets({"epochs=12"}));
    for (const Stopwatch watch;
         watch.seconds() < 60 && std::ranges::count(content_of(folder / "run/log.jsonl"), '\n') < 20;) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return job;
  }

  const Scratch folder;
};

TEST_F(Ranks, LogTheSameLossesInAnyNumber) {
  for (const char* model : {"hat", "sgear"}) expect_same_start(train(model, ""), {2, 3});
}

TEST_F(Ranks, LogTheSameLossesOnGtea) {
  SKIP_WITHOUT_OUTSIDE_DATA();
  const Path gtea = kOutsideData / "data/gtea";
  for (const char* model : {"hat", "sgear"}) {
    expect_same_start({"train", model, "--annotations", gtea / "annotations.json", "--features",
                       gtea / "features", "--out", ""},
                      {2, 3});
  }
}

TEST_F(Ranks, MayHaveEmptySharesMicroBatchesAndRecomputation) {
  expect_same_start(train("hat", "") + sets({"batch_size=2"}), {3});
  expect_same_start(train("hat", "") + sets({"micro_batch=3", "recompute=true"}), {3});
  expect_same_start(train("sgear", "") + sets({"batch_size=2", "accumulation=2"}), {3});
  EXPECT_TRUE(contains(
      outcome_of(mpirun(2) + train("hat", "idle") + sets({"batch_size=1"}) + Words{"--max-steps", "1"}).err,
      "nothing to do"));
}

TEST_F(Ranks, DrawTheSameCropsOfFrames) {
  const Kitchen kitchen;
  expect_same_start(kitchen.train("", /*from_frames=*/true), {2});
}

TEST_F(Ranks, SumThroughNcclsCallsOnTheEmulator) {
  expect_same_start(train("sgear", "") +
                        sets({"batch_size=3", "dim=8", "head_dim=8", "decoder_dim=8", "decoder_depth=1"}) +
                        Words{"--device", "emu"},
                    {2});
}

TEST_F(Ranks, ScoreAlikeAndResumeInAnotherNumber) {
  for (const std::string model : {"hat", "sgear"}) {
    result_of(train(model, "whole") + Words{"--overwrite"});
    result_on(2, train(model, model) + Words{"--max-steps", "2"});
    EXPECT_EQ(result_on(3, {"train", "--resume", folder / model})["finished"], true);
    expect_same_losses(folder / model, folder / "whole", 5);
    EXPECT_EQ(result_on(3, {"eval", folder / model}), result_of({"eval", folder / model}));
  }
}

TEST_F(Ranks, ShareAnExtraction) {
  const Kitchen kitchen;
  const Words extract = {"extract", "--videos", kitchen.frames,  "--backbone",
                         "light",   "--set",    "folder_rate=4", "--out"};
  result_of(extract + Words{folder / "alone"});
  result_on(3, extract + Words{folder / "shared"});
  EXPECT_GT(files_in(folder / "alone").size(), 2);
  for (const Path& file : files_in(folder / "alone")) {
    EXPECT_TRUE(content_of(file) == content_of(Path(folder / "shared") / file.filename()));
  }
}

TEST_F(Ranks, BadInputOnAnyGivesOneMessage) {
  const Words good = train("hat", "run"), bad = good + sets({"lr=fast"}),
              and_two = {":", "-n", "2", program()};
  for (const auto& [command, cause] :
       {std::pair(mpirun(3) + bad, "lr is"),
        {mpirun(1) + good + and_two + bad, "lr is"},
        {mpirun(1) + good + and_two + good + sets({"lr=0.5"}), "settings.lr is 0.5 here"}}) {
    const Outcome outcome = outcome_of(command);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_TRUE(contains(outcome.err, cause));
    EXPECT_EQ(outcome.err.find(cause), outcome.err.rfind(cause)) << outcome.err;
    if (cause == std::string("lr is")) {
      EXPECT_FALSE(std::filesystem::exists(folder / "run"));
    }
  }
}

TEST_F(Ranks, OneThatIsKilledEndsTheJobAndTheRunResumes) {
  const auto job = under_way();
  const Words children =
      split_at(trimmed(content_of(text("/proc/", job->id(), "/task/", job->id(), "/children"))), ' ');
  ASSERT_EQ(children.size(), 2);
  kill(std::stoi(children[1]), SIGKILL);
  const Stopwatch watch;
  job->rest_of_output();
  EXPECT_NE(job->finish(), 0);
  EXPECT_LT(watch.seconds(), 30);
  EXPECT_FALSE(std::filesystem::exists(folder / "run/scores.json"));
  EXPECT_EQ(result_on(2, {"train", "--resume", folder / "run"})["finished"], true);
}

TEST_F(Ranks, StopTogetherWhenPreempted) {
  const auto job = under_way();
  kill(job->id(), SIGUSR1);
  EXPECT_TRUE(contains(job->rest_of_output(), "Stopped after"));
  EXPECT_EQ(job->finish(), 128 + SIGUSR1);
  EXPECT_EQ(result_of({"train", "--resume", folder / "run"})["finished"], true);
}

TEST(Launchers, AnotherMpiIsRefusedUnlessEachProcessWorksAlone) {
  EXPECT_TRUE(contains(foregrad({"reproduce"}, {"PMI_SIZE=2"}).err, "not Open MPI's"));
  EXPECT_TRUE(contains(foregrad({"reproduce"}, {"SLURM_STEP_NUM_TASKS=2"}).err, "srun --mpi=pmix"));
  EXPECT_EQ(foregrad({"reproduce"}, {"SLURM_STEP_NUM_TASKS=1", "SLURM_NTASKS=2"}).status, 0);
  EXPECT_EQ(foregrad({"reproduce"}, {"PMI_SIZE=2", "FOREGRAD_ALONE=1"}).status, 0);
}

}  // namespace
}  // namespace fg
