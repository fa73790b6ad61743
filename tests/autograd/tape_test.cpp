#include <thread>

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
    for (int i = 0; i < 300000; ++i) y = y * one;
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

TEST(Tape, EachParameterOwnsItsGradient) {
  const Tensor a = parameter(ones({3})), b = parameter(ones({3})), both = a + b;
  keep_grad(both);
  backward(sum(both));
  grad(a).mutable_data<float>()[0] = 5;
  EXPECT_EQ(grad(a).values(), (Values{5, 1, 1}));
  EXPECT_EQ(grad(b).values(), (Values{1, 1, 1}));
  EXPECT_EQ(grad(both).values(), (Values{1, 1, 1}));
}

TEST(Tape, SetGradTakesOnlyAGradientThatFits) {
  const Tensor x = parameter(ones({4}));
  EXPECT_TRUE(contains(error_of<ShapeError>([&] { set_grad(x, ones({2})); }), "[2]"));
  EXPECT_THROW(set_grad(x, ones({4}, {DType::float64})), ShapeError);
  EXPECT_THROW(set_grad(x, ones({4}, {.device = Device::emu})), ShapeError);
  EXPECT_THROW(set_grad(ones({4}), ones({4})), Error);
  set_grad(x, 2 * x);
  EXPECT_EQ(grad(x).values(), Values(4, 2));
  EXPECT_FALSE(grad(x).requires_grad());
}

TEST(Tape, ToChangesOnlyWhatItNamesAndPassesTheGradientBack) {
  const Options exact_on_emu{DType::float64, Device::emu};
  const Tensor x = parameter(ones({2}));
  EXPECT_EQ(x.to(DType::float64).to(Device::emu).options(), exact_on_emu);
  EXPECT_EQ(x.to({.device = Device::emu}).to({.dtype = DType::float64}).options(), exact_on_emu);
  EXPECT_EQ(x.to(exact_on_emu).to(x.options()).options(), x.options());
  backward(sum((2 * x).to(x.options())) + sum(3 * x.to(exact_on_emu)).to(x.options()));
  EXPECT_EQ(grad(x).values(), (Values{5, 5}));
}

TEST(Tape, ThreadsAddToOneParameterWithoutLoss) {
  const Tensor x = parameter(ones({512}));
  const auto work = [&] {
    for (int i = 0; i < 20000; ++i) backward(sum(x * 1.0));
  };
  std::thread other(work);
  work();
  other.join();
  EXPECT_EQ(grad(x).values(), Values(512, 40000));
}

}  // namespace
}  // namespace fg
