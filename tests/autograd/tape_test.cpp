#include "engine/kernels.h"
#include "engine/storage.h"
#include "tests/support.h"

namespace fg {
namespace {

TEST(Tape, AddsUpGradientsUntilTheyAreZeroed) {
  const Tensor x = parameter(full({2}, 3));
  backward(sum(x * x + x));
  backward(sum(x));
  EXPECT_EQ(grad(x).values(), (Values{8, 8}));
  zero_grad(x);
  EXPECT_FALSE(grad(x).defined());
}

TEST(Tape, ParametersThatReceiveOneGradientDoNotShareLaterSums) {
  const Tensor a = parameter(ones({2})), b = parameter(ones({2}));
  backward(sum((a + b) * 2));
  backward(sum(a * 5));
  EXPECT_EQ(grad(a).values(), (Values{7, 7}));
  EXPECT_EQ(grad(b).values(), (Values{2, 2}));
}

TEST(Tape, RecordsNothingUnderNoGradOrThroughDetach) {
  const Tensor x = parameter(full({1}, 3));
  {
    const NoGrad no_grad;
    EXPECT_TRUE(contains(error_of<Error>([&] { backward(x * x); }), "NoGrad"));
  }
  backward(x * x.detach());
  EXPECT_EQ(grad(x).item(), 3);
}

TEST(Tape, KeepsAnInnerGradientOnRequest) {
  const Tensor x = parameter(full({1}, 3)), kept = x * 2, other = kept + 1;
  keep_grad(kept);
  backward(other * other);
  EXPECT_EQ(grad(kept).item(), 14);
  EXPECT_FALSE(grad(other).defined());
}

TEST(Tape, RefusesMisuse) {
  const Tensor x = parameter(ones({2})), once = sum(x * x), stale = sum(x * x);
  EXPECT_THROW(backward(x * x), ShapeError);
  backward(once);
  EXPECT_TRUE(contains(error_of<Error>([&] { backward(once); }), "already walked"));
  kernels::fill(x, 2);
  EXPECT_TRUE(contains(error_of<Error>([&] { backward(stale); }), "overwritten"));
  const Tensor misshapen = record("mine", ones({}), {x}, [](const Tensor& dy) { return Grads{dy}; });
  EXPECT_TRUE(contains(error_of<ShapeError>([&] { backward(misshapen); }), "mine"));
}

TEST(Tape, WalksAndFreesALongChainWithoutRecursion) {
  for (const bool walk : {true, false}) {
    const Tensor x = parameter(ones({1})), one = ones({1});
    Tensor y = x;
    for (int i = 0; i < 50000; ++i) y = y * one;
    if (walk) backward(y);
    EXPECT_EQ(grad(x).defined(), walk);
  }
}

TEST(Tape, FreesSavedTensorsAsItPasses) {
  const Tensor x = parameter(ones({1 << 16}));
  const int64_t before = memory_stats(Device::cpu).used_bytes, each = 4 << 16;
  const Tensor loss = sum(gelu(gelu(gelu(gelu(x)))));
  EXPECT_GE(memory_stats(Device::cpu).used_bytes - before, 3 * each);
  backward(loss);
  EXPECT_LT(memory_stats(Device::cpu).used_bytes - before, 2 * each);  // x's gradient
}

TensorFunction cube_with_slope(double factor) {
  return [factor](Args a) {
    const Tensor x = a[0].detach();
    return record("cube", x * x * x, {a[0]}, [=](const Tensor& dy) { return Grads{factor * x * x * dy}; });
  };
}

TEST(Gradcheck, TellsARightGradientFromASlightlyWrongOne) {
  EXPECT_TRUE(passes(gradcheck(cube_with_slope(3), {normal({3, 5})})));
  const CheckResult wrong = gradcheck(cube_with_slope(3.0003), {normal({3, 5})}, {.seed = 9});
  EXPECT_FALSE(wrong);
  for (const char* part : {"input 0", "finite differences", "seed 9"}) {
    EXPECT_TRUE(contains(wrong.message, part));
  }
  EXPECT_FALSE(gradcheck(cube_with_slope(NAN), {normal({3})}));
}

TEST(Gradcheck, CatchesWhatAPlainSumWouldMiss) {
  EXPECT_FALSE(gradcheck([](Args a) { return softmax(a[0].detach()) + 0 * a[0]; }, {normal({3, 5})}));
  EXPECT_FALSE(gradcheck([](Args a) { return a[0].detach(); }, {normal({3})}));
}

TEST(Gradcheck, ALoneGradientThatCancelsByChanceIsNoAlarm) {
  const Tensor x = normal({300});
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    const auto scaled = [&](Args a) { return a[0] * x.to(a[0].options()); };
    ASSERT_TRUE(passes(matches_reference(scaled, {full({1}, 0.5)}, {}, seed)));
  }
}

TEST(Gradcheck, CatchesADeviceThatDiffers) {
  const auto off_on_emu = [](Args a) { return a[0] * (a[0].device() == Device::emu ? 1.0001 : 1); };
  EXPECT_TRUE(passes(matches_reference(off_on_emu, {normal({5})}, {})));
  EXPECT_FALSE(matches_reference(off_on_emu, {normal({5})}, {.device = Device::emu}));
}

}  // namespace
}  // namespace fg
