#include "tests/support.h"

namespace fg {
namespace {

TEST(MatchesReference, ALoneGradientThatCancelsByChanceIsNoAlarm) {
  const Tensor x = normal({300});
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    const auto scaled = [&](Args a) { return a[0] * x.to(a[0].options()); };
    ASSERT_TRUE(passes(matches_reference(scaled, {full({1}, 0.5)}, {}, seed)));
  }
}

TEST(MatchesReference, CatchesADeviceThatDiffers) {
  const auto off_on_emu = [](Args a) { return a[0] * (a[0].device() == Device::emu ? 1.0001 : 1); };
  EXPECT_TRUE(passes(matches_reference(off_on_emu, {normal({5})}, {})));
  EXPECT_FALSE(matches_reference(off_on_emu, {normal({5})}, {.device = Device::emu}));
}

}  // namespace
}  // namespace fg
