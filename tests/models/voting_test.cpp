#include "models/hat/voting.h"

#include "tests/support.h"

namespace fg::hat {
namespace {

// The classifier sees one action, from step 10 to 20. `proposals` are made at their steps.
std::vector<Proposal> reports_of(const std::vector<Proposal>& proposals, double max_delay,
                                 int64_t steps = 40) {
  Config config;
  config.num_classes = 1;
  VotingDetector detector(config, /*pace=*/10, max_delay);
  std::vector<Proposal> reports;
  for (int64_t t = 0; t < steps; ++t) {
    std::vector<Proposal> made = proposals;
    std::erase_if(made, [&](const Proposal& proposal) { return proposal.step != t; });
    const double p = t >= 10 && t < 20 ? 1 : 0;
    std::ranges::copy(detector.push({p, 1 - p}, made), std::back_inserter(reports));
  }
  std::ranges::copy(detector.finish(), std::back_inserter(reports));
  return reports;
}

std::string summary(const std::vector<Proposal>& reports) {
  std::string words;
  for (const Proposal& one : reports) words += text(one.time.start, '-', one.time.end, " at ", one.step, ';');
  return words;
}

TEST(Voting, WaitsForTheEndOfAnActionAsLongAsItMay) {
  const std::vector<Proposal> proposals = {
      {{10, 16}, 0.5, 0, 15}, {{9, 21}, 0.9, 0, 19}, {{11, 19}, 0.9, 0, 19}};
  EXPECT_EQ(summary(reports_of(proposals, /*max_delay=*/10)), "10-20 at 20;");
  EXPECT_EQ(summary(reports_of(proposals, /*max_delay=*/0)), "10-17 at 16;");
  EXPECT_EQ(summary(reports_of(proposals, /*max_delay=*/10, /*steps=*/20)), "10-20 at 20;");
}

TEST(Voting, TrustsAProposalOnlyAsFarAsTheClassifierAgrees) {
  const std::vector<Proposal> reports = reports_of({{{10, 20}, 0.125, 0, 20}, {{25, 30}, 1, 0, 30}}, 10);
  ASSERT_EQ(reports.size(), 2);
  EXPECT_NEAR(reports[0].score, 0.5, 1e-3);
  EXPECT_NEAR(reports[1].score, 0.01, 1e-3);
}

TEST(Voting, ReportsAnActionOnce) {
  EXPECT_EQ(reports_of({{{10, 20}, 0.5, 0, 20}, {{10, 20}, 0.9, 0, 22}}, 10).size(), 1);
}

}  // namespace
}  // namespace fg::hat
