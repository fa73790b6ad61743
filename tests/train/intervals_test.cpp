// How often the intervals hold the truth, on test sets drawn from made-up populations of videos.
// FOREGRAD_TRIALS=500 gives the table in docs/intervals.md.
#include <numeric>

#include "tests/support.h"
#include "train/run/progress.h"
#include "train/tasks/anticipation.h"
#include "train/tasks/detection_metrics.h"

namespace fg {
namespace {

// The model gets an action right with a chance that differs by video: its quality, here from a uniform u.
struct Population {
  std::string name;
  double (*quality)(double u);
  int64_t classes = 3;
  double zipf = 0;                // class k has a frequency of (k + 1)^-zipf
  double rarest_factor = 1;       // on the chance, for the last class; the others are in between
  bool confident_errors = false;  // a wrong detection scores as high as a right one
  int64_t false_alarms = 0;       // more in each video, of any class
  bool unequal_lengths = false;   // 4 to 64 actions in place of 8, and the most in the worst videos
  bool one_class_a_video = false;
};

void PrintTo(const Population& population, std::ostream* out) { *out << population.name; }

double middling_quality(double u) { return 0.35 + 0.6 * u; }

const Population kPopulations[] = {
    {.name = "Ordinary", .quality = middling_quality},
    {.name = "NearOne", .quality = [](double u) { return std::pow(u, 0.05); }},
    {.name = "NearZero", .quality = [](double u) { return std::pow(u, 15); }},
    {.name = "OneVideoInTenFails",
     .quality = [](double u) { return u < 0.1 ? 0.0 : 1.0; },
     .confident_errors = true},
    {.name = "LongVideosAreHard", .quality = [](double u) { return u; }, .unequal_lengths = true},
    {.name = "OneRareClass", .quality = middling_quality, .classes = 4, .zipf = 3, .rarest_factor = 0.3},
    {.name = "RareClassesAreHard",
     .quality = middling_quality,
     .classes = 30,
     .zipf = 1.3,
     .rarest_factor = 0.1},
    {.name = "RareClassesAreEasy",
     .quality = [](double u) { return 0.3 * u; },
     .classes = 30,
     .zipf = 1.3,
     .rarest_factor = 3},
    {.name = "ManyFalseAlarms",
     .quality = middling_quality,
     .classes = 40,
     .confident_errors = true,
     .false_alarms = 16},
    {.name = "OneClassInEachVideo",
     .quality = middling_quality,
     .classes = 20,
     .false_alarms = 4,
     .one_class_a_video = true},
};

// Labels, and what a model of each task made of them.
class SimulatedTest {
 public:
  SimulatedTest(const Population& population, int64_t num_videos, std::mt19937_64& random)
      : population_(population), random_(random) {
    for (int64_t k = 0; k < population.classes; ++k) {
      labels_.table.push_back({std::to_string(k), ""});
      cumulative_.push_back(std::pow(static_cast<double>(k + 1), -population.zipf));
    }
    std::partial_sum(cumulative_.begin(), cumulative_.end(), cumulative_.begin());
    for (int64_t i = 0; i < num_videos; ++i) add_video(std::to_string(i));
    guesses_.of["action"] = from_values({std::ssize(guesses_.rows), population.classes}, logits_);
  }

  Json scores(bool with_intervals = true) const {
    Json all = score_detections(labels_.videos, found_, {0.5}, with_intervals).to_json();
    all.update(score_anticipation(guesses_, labels_, "test", 1));
    return all;
  }

 private:
  double chance() { return static_cast<double>(random_() >> 11) * 0x1p-53; }
  int64_t some_class() {
    return std::lower_bound(cumulative_.begin(), cumulative_.end(), chance() * cumulative_.back()) -
           cumulative_.begin();
  }

  void add_video(const std::string& name) {
    Video& video = labels_.videos.emplace_back(Video{name, "test", {}, {}});
    std::vector<Detection>& found = found_.emplace_back(name, std::vector<Detection>()).second;
    const double u = chance();
    const int64_t own_class = some_class();
    const int64_t actions = population_.unequal_lengths ? std::llround(4 / std::max(u, 1.0 / 16)) : 8;
    for (int64_t i = 0; i < actions; ++i) {
      const int64_t k = population_.one_class_a_video ? own_class : some_class();
      const double rarity = static_cast<double>(k) / static_cast<double>(population_.classes - 1);
      const bool right = chance() < population_.quality(u) * std::lerp(1, population_.rarest_factor, rarity);
      const double start = 10 * static_cast<double>(i);
      const Segment& truth = video.segments.emplace_back(
          Segment{start, start + 4, std::to_string(k), name + '-' + std::to_string(i)});

      const double shift = right ? 0 : 5;
      const double least_score = right || population_.confident_errors ? 0.3 : 0;
      found.push_back({{start + shift, start + shift + 4, truth.label}, least_score + 0.7 * chance(), {}});

      guesses_.rows.emplace(truth.id, guesses_.rows.size());
      for (int64_t j = 0; j < population_.classes; ++j) logits_.push_back(j != k ? 0 : right ? 1 : -1);
    }
    for (int64_t i = 0; i < population_.false_alarms; ++i) {
      found.push_back({{5, 9, std::to_string(random_() % population_.classes)}, chance(), {}});
    }
  }

  const Population& population_;
  std::mt19937_64& random_;
  Values cumulative_, logits_;
  Annotations labels_;
  Results found_;
  ActionScores guesses_;
};

class Coverage : public testing::TestWithParam<Population> {};

TEST_P(Coverage, IntervalsHoldTheScoreAndNineTimesInTenTheTruth) {
  const char* asked = std::getenv("FOREGRAD_TRIALS");
  const int64_t trials = asked != nullptr ? std::stoll(asked) : 5;
  const std::vector<int64_t> sizes = {2, 3, 5, 10, 20, 50};
  std::mt19937_64 random(1);
  const Json truth =
      SimulatedTest(GetParam(), asked != nullptr ? 20000 : 500, random).scores(/*with_intervals=*/false);

  std::map<std::string, int64_t> all_misses;
  for (const int64_t videos : sizes) {
    std::map<std::string, int64_t> misses;
    std::map<std::string, double> widths;
    for (int64_t trial = 0; trial < trials; ++trial) {
      const Json scores = SimulatedTest(GetParam(), videos, random).scores();
      for (const std::string key : {"average_map", "top1", "class_mean_top1", "mean_top5_recall"}) {
        const Json& interval = scores.at(key + "_interval");
        ASSERT_TRUE(0 <= interval[0] && interval[0] <= scores[key]) << key;
        ASSERT_TRUE(scores[key] <= interval[1] && interval[1] <= 1) << key;
        misses[key] += truth[key] < interval[0] || truth[key] > interval[1] ? 1 : 0;
        widths[key] += (interval[1].get<double>() - interval[0].get<double>()) / static_cast<double>(trials);
      }
    }
    for (const auto& [key, count] : misses) {
      all_misses[key] += count;
      if (GetParam().name == "Ordinary" && videos == 50) {
        EXPECT_LT(widths[key], 0.2) << key;
      }
      if (asked == nullptr) continue;
      EXPECT_LE(10 * count, trials) << key << " of " << videos << " videos";
      std::cout << GetParam().name << ' ' << key << ' ' << decimals(truth[key], 2) << ", " << videos
                << " videos: " << count << " misses, width " << decimals(widths[key], 2) << '\n';
    }
  }
  for (const auto& [key, count] : all_misses) EXPECT_LE(10 * count, trials * std::ssize(sizes)) << key;
}

INSTANTIATE_TEST_SUITE_P(Intervals, Coverage, testing::ValuesIn(kPopulations),
                         testing::PrintToStringParamName());

// With one segment in each of n videos, the method is Clopper and Pearson's: 0.025^(1/n) if all are hits.
TEST(Intervals, OfAPerfectScoreAreTheExactBinomialOnes) {
  TestSet test{20, {}};
  test.segments.resize(1);
  for (int64_t group = 0; group < 20; ++group) test.segments[0][group] = 1;
  const auto always = [](double score) {
    return [score](size_t, const Values&) { return std::vector{Interval{score, score}}; };
  };
  const Interval perfect = intervals_of({1}, test, always(1))[0].value();
  const Interval hopeless = intervals_of({0}, test, always(0))[0].value();
  EXPECT_NEAR(perfect.low, std::pow(0.025, 1 / 20.0), 0.003);
  EXPECT_EQ(perfect.high, 1);
  EXPECT_EQ(hopeless.low, 0);
  EXPECT_NEAR(hopeless.high, 1 - std::pow(0.025, 1 / 20.0), 0.003);
}

TEST(Intervals, AreWithheldWithTheReasonIfOneVideoHasAllSegments) {
  const std::vector<Video> truth = {{"v", "test", {}, {{0, 10, "a"}}}, {"empty", "test", {}, {}}};
  const DetectionScores scores = score_detections(truth, {{"v", {{{0, 10, "a"}, 1, {}}}}}, {0.5});
  EXPECT_TRUE(scores.to_json()["average_map_interval"].is_null());
  EXPECT_TRUE(contains(scores.to_json()["interval_note"], "in one video"));
  EXPECT_TRUE(contains(scores.table(), "in one video"));
}

}  // namespace
}  // namespace fg
