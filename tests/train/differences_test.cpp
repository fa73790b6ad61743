// The paired interval. FOREGRAD_TRIALS=400 gives the coverage in docs/intervals.md.
#include "train/tasks/differences.h"

#include <random>

#include "tests/support.h"

namespace fg {
namespace {

// A run whose score is the mean of these, one for each video.
TestedRun run_that_scores(const Values& scores, int64_t first_video = 0) {
  TestedRun run;
  for (int64_t i = 0; i < std::ssize(scores); ++i) {
    run.videos.push_back({text(first_video + i), "test", {}, {{0, 1, "a"}}});
  }
  run.score = [=](const std::vector<Video>& some) {
    return mean_of(
        transformed(some, [&](const Video& video) { return scores[std::stoll(video.name) - first_video]; }));
  };
  return run;
}

// The differences 0.1, 0.2, 0.3, 0.4 have the variance 0.05 / 3.
TEST(PairedInterval, OfAMeanIsStudentsAndSeedsWidenIt) {
  const TestedRun low = run_that_scores({0.5, 0.1, 0.3, 0.2}), high = run_that_scores({0.6, 0.3, 0.6, 0.6});
  const double for_videos = 3.182 * std::sqrt(0.05 / 3 / 4);
  EXPECT_NEAR(paired_interval({high}, {low}).value().low, 0.25 - for_videos, 1e-12);

  // Two seeds 0.2 apart have the variance 0.02, with one degree of freedom.
  const std::vector seeds = {run_that_scores({0.5, 0.2, 0.5, 0.5}), run_that_scores({0.7, 0.4, 0.7, 0.7})};
  const double for_seeds = 12.706 * std::sqrt(0.02 / 2 + 0.02);
  EXPECT_NEAR(paired_interval(seeds, {low}).value().high, 0.25 + std::hypot(for_videos, for_seeds), 1e-12);
}

TEST(PairedInterval, NeedsFourGroupsAndTheSameTests) {
  TestedRun run = run_that_scores({0.1, 0.2, 0.3, 0.4});
  const TestedRun other_fold = run_that_scores({0.1, 0.2, 0.3, 0.4}, 4);
  EXPECT_TRUE(have_same_tests({run, other_fold}, {other_fold, run, run, other_fold}));
  EXPECT_FALSE(have_same_tests({run, other_fold}, {other_fold, run, run}));
  EXPECT_FALSE(have_same_tests({run}, {other_fold}));
  TestedRun relabelled = run;
  relabelled.videos[0].segments[0].label = "b";
  EXPECT_FALSE(have_same_tests({run}, {relabelled}));
  run.videos[0].group = run.videos[1].group = "one person";
  EXPECT_FALSE(paired_interval({run}, {run}));
}

// Two settings, whose chance to get an action right differs by `gain`. It also varies with the video, with
// the setting on that video, and with the seed.
class TwoSettings {
 public:
  TwoSettings(int64_t count, bool unequal, std::mt19937_64& random) : random_(random) {
    for (int64_t i = 0; i < count; ++i) {
      Video& video = videos_.emplace_back(Video{text(i), "test", {}, {}});
      const int64_t actions = unequal ? std::llround(4 / std::max(chance(), 1.0 / 16)) : 8;
      for (int64_t j = 0; j < actions; ++j) {
        const double start = 10 * static_cast<double>(j);
        video.segments.push_back({start, start + 4, text(random() % 3)});
      }
      qualities_.push_back(0.3 + 0.4 * chance());
    }
  }

  std::vector<TestedRun> runs(double gain, int64_t seeds, double seed_spread, bool by_map) {
    const Values own = transformed(qualities_, [&](double quality) { return quality + gain + spread(0.1); });
    std::vector<TestedRun> all;
    all.reserve(seeds);
    for (int64_t seed = 0; seed < seeds; ++seed) all.push_back(run(own, spread(seed_spread), by_map));
    return all;
  }

 private:
  double chance() { return static_cast<double>(random_() >> 11) * 0x1p-53; }
  double spread(double limit) { return limit * (2 * chance() - 1); }

  TestedRun run(const Values& qualities, double luck, bool by_map) {
    Results found;
    Values hits(videos_.size());
    for (size_t i = 0; i < videos_.size(); ++i) {
      auto& own = found.emplace_back(videos_[i].name, std::vector<Detection>()).second;
      for (const Segment& truth : videos_[i].segments) {
        const bool right = chance() < qualities[i] + luck;
        const double start = truth.start + (right ? 0 : 5);
        own.push_back({{start, start + 4, truth.label}, (right ? 0.3 : 0) + 0.7 * chance(), {}});
        hits[i] += right ? 1 : 0;
      }
    }
    return {videos_, [=](const std::vector<Video>& some) {
              Results own;
              double right = 0, all = 0;
              for (const Video& video : some) {
                if (by_map) own.push_back(found[std::stoll(video.name)]);
                right += hits[std::stoll(video.name)];
                all += static_cast<double>(video.segments.size());
              }
              return by_map ? score_detections(some, own, {0.5}, false).average_map() : right / all;
            }};
  }

  std::mt19937_64& random_;
  std::vector<Video> videos_;
  Values qualities_;
};

// With one seed, the interval is only for those two models, so the seed then adds nothing.
TEST(PairedInterval, HoldsTheTruthNineTimesInTen) {
  const char* asked = std::getenv("FOREGRAD_TRIALS");
  const int64_t trials = asked != nullptr ? std::stoll(asked) : 2;
  std::mt19937_64 random(1);
  int64_t all_misses = 0, all_trials = 0;
  for (const auto& [by_map, unequal] :
       {std::pair(false, false), {false, true}, {true, false}, {true, true}}) {
    TwoSettings population(asked != nullptr ? 20000 : 500, unequal, random);
    const auto score_of = [](const TestedRun& run) { return run.score(run.videos); };
    const double truth =
        score_of(population.runs(0.1, 1, 0, by_map)[0]) - score_of(population.runs(0, 1, 0, by_map)[0]);
    for (const auto& [videos, seeds] : {std::pair(4, 1), {7, 1}, {30, 1}, {4, 3}, {7, 3}, {30, 2}}) {
      const double seed_spread = seeds > 1 ? 0.1 : 0;
      int64_t misses = 0;
      for (int64_t trial = 0; trial < trials; ++trial, ++all_trials) {
        TwoSettings test(videos, unequal, random);
        const std::vector<TestedRun> better = test.runs(0.1, seeds, seed_spread, by_map);
        const Interval interval = paired_interval(better, test.runs(0, seeds, seed_spread, by_map)).value();
        misses += truth < interval.low || truth > interval.high ? 1 : 0;
      }
      all_misses += misses;
      if (asked == nullptr) continue;
      EXPECT_LE(10 * misses, trials);
      std::cout << (by_map ? "mAP, " : "top-1, ") << videos << (unequal ? " unequal" : "") << " videos, "
                << seeds << " seeds: " << misses << " misses\n";
    }
  }
  EXPECT_LE(10 * all_misses, all_trials);
}

}  // namespace
}  // namespace fg
