// A Bayesian bootstrap (Rubin, 1981): each draw gives every group a random weight from Exp(1), so no class
// drops out. A bootstrap knows only what the test set shows, so each draw also allows for one more group and
// for the classes that are absent. They do badly for the lower end, and well for the upper.
#include "train/tasks/statistics.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace fg {
namespace {

constexpr int kIntervalDraws = 400, kDrawsInTail = kIntervalDraws / 40;  // 2.5% on each side

// The test set, with each class's segments as shares that sum to 1.
TestSet in_shares(TestSet test) {
  for (auto& of_class : test.segments) {
    double total = 0;
    for (const auto& [group, count] : of_class) total += count;
    for (auto& [group, count] : of_class) count /= total;
  }
  return test;
}

// The share s of the score that each group decides. They sum to 1.
std::vector<double> group_shares(const TestSet& test) {
  std::vector<double> shares(test.num_groups);
  for (const auto& of_class : test.segments) {
    for (const auto& [group, share] : of_class) {
      shares[group] += share / static_cast<double>(test.segments.size());
    }
  }
  return shares;
}

// sum s^3 / sum s^2: 1 / n for n equal groups, and otherwise near the share of the largest.
double share_of_a_large_group(const std::vector<double>& shares) {
  double squares = 0, cubes = 0;
  for (const double share : shares) {
    squares += share * share;
    cubes += share * share * share;
  }
  return cubes / squares;
}

// Many classes in just one group mean that more were missed: f1 (f1 - 1) / (2 f2 + 2), where f_i classes are
// in i groups (Chao, 1987).
double share_of_absent_classes(const TestSet& test) {
  double f1 = 0, f2 = 0;
  for (const auto& of_class : test.segments) {
    f1 += of_class.size() == 1 ? 1 : 0;
    f2 += of_class.size() == 2 ? 1 : 0;
  }
  const double absent = std::max(f1 * (f1 - 1) / (2 * f2 + 2), static_cast<double>(test.absent_classes));
  return absent / (absent + static_cast<double>(test.segments.size()));
}

// -log u, for u uniform in (0, 1). The standard library's distributions differ from one library to the next.
double exponential_draw(std::mt19937_64& random) {
  const double u = (static_cast<double>(random() >> 12) + 0.5) * 0x1p-52;
  return -std::log(u);
}

struct WeightedMean {
  void add(double value, double weight) {
    sum += weight * value;
    weights += weight;
  }
  double value() const { return sum / weights; }

  double sum = 0, weights = 0;
};

// One score in one draw.
struct ClassMeans {
  WeightedMean low, high;
  WeightedMean rarest;  // of the classes that only one group has
};

// A class weighs what its segments weigh on average. The weight of a class in one group would otherwise
// cancel, and its score would pass for certain.
std::vector<ClassMeans> class_means(size_t count, const TestSet& test, const ClassScores& class_scores,
                                    const std::vector<double>& weights) {
  std::vector<ClassMeans> means(count);
  for (size_t k = 0; k < test.segments.size(); ++k) {
    double weight = 0;
    for (const auto& [group, share] : test.segments[k]) weight += share * weights[group];
    const std::vector<Interval> own = class_scores(k, weights);
    for (size_t i = 0; i < count; ++i) {
      means[i].low.add(own[i].low, weight);
      means[i].high.add(own[i].high, weight);
      if (test.segments[k].size() == 1) means[i].rarest.add(own[i].high, weight);
    }
  }
  return means;
}

// `value`, with a share of it replaced by `other`.
double mixed_with(double value, double other, double share) { return value + share * (other - value); }

}  // namespace

std::vector<std::optional<Interval>> intervals_of(const std::vector<double>& scores, const TestSet& test,
                                                  const ClassScores& class_scores) {
  std::vector<std::optional<Interval>> intervals(scores.size());
  const TestSet shared = in_shares(test);
  const std::vector<double> shares = group_shares(shared);
  if (std::count_if(shares.begin(), shares.end(), [](double share) { return share > 0; }) < 2) {
    return intervals;
  }
  const double extra_size = share_of_a_large_group(shares);
  const double absent = share_of_absent_classes(test);

  std::mt19937_64 random(0);
  std::vector<std::vector<double>> lows(scores.size()), highs(scores.size());
  for (int draw = 0; draw < kIntervalDraws; ++draw) {
    std::vector<double> weights(test.num_groups);
    for (double& weight : weights) weight = exponential_draw(random);

    // Beside n groups, one more has the share 1 - u^(1/n) of the weight, for a uniform u. It often decides an
    // end, so u is evenly spaced, which has no noise.
    const double u = (draw + 0.5) / kIntervalDraws;
    const double extra = 1 - std::pow(u, extra_size);

    std::vector<ClassMeans> means = class_means(scores.size(), shared, class_scores, weights);
    for (size_t i = 0; i < scores.size(); ++i) {
      // At worst the absent classes score 0, and so does the extra group.
      const double low = mixed_with(means[i].low.value(), 0, absent);
      lows[i].push_back(mixed_with(low, 0, extra));

      // At best the absent classes score as the rarest do, if that is more, and the extra group scores 1.
      means[i].rarest.add(1, -std::log(u));
      const double present = means[i].high.value();
      const double high = mixed_with(present, std::max(present, means[i].rarest.value()), absent);
      highs[i].push_back(mixed_with(high, 1, extra));
    }
  }
  for (size_t i = 0; i < scores.size(); ++i) {
    std::sort(lows[i].begin(), lows[i].end());
    std::sort(highs[i].begin(), highs[i].end(), std::greater());
    const double low = std::min(lows[i][kDrawsInTail - 1], scores[i]);
    const double high = std::min(highs[i][kDrawsInTail - 1], 1.0);  // which rounding may pass
    intervals[i] = {low, std::max(high, scores[i])};
  }
  return intervals;
}

}  // namespace fg
