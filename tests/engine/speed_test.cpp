// The mechanisms that exist for speed must not change a result.
#include "engine/bfloat16.h"
#include "engine/cpu/isa.h"
#include "engine/emu/streams.h"
#include "engine/kernels.h"
#include "engine/profile.h"
#include "engine/replay.h"
#include "engine/storage.h"
#include "tests/support.h"

namespace fg {
namespace {

class Speed : public testing::Test {
  void TearDown() override {
    set_precision(Precision::fp32);
    set_gpu_gemm(GpuGemm::cublas);
    cpu::force_isa(cpu::name_of(cpu::supported_isas().back()));
  }
};

TEST_F(Speed, Bfloat16RoundsToTheNearestAndTiesToEven) {
  EXPECT_EQ(rounded_to_bfloat16(1 + 0x1p-8F), 1);
  EXPECT_EQ(rounded_to_bfloat16(1 + 0x1.01p-8F), 1 + 0x1p-7F);
  EXPECT_EQ(rounded_to_bfloat16(-1 - 0x3p-8F), -1 - 0x1p-6F);
  EXPECT_TRUE(std::isnan(rounded_to_bfloat16(from_bits(0x7F800001))));
}

TEST_F(Speed, EveryDeviceMultipliesTheSameRoundedOperands) {
  Dice dice;
  for (int trial = 0; trial < 12; ++trial) {
    const int64_t m = dice(1, 30), n = dice(1, 70), k = trial == 0 ? 531 : dice(1, 40);
    const bool flip_a = trial % 2 == 1, flip_b = trial % 4 > 1;
    const Tensor a = normal(flip_a ? Shape{k, m} : Shape{m, k}),
                 b = normal(flip_b ? Shape{n, k} : Shape{k, n});
    const auto product = [&](Device device) {
      const Tensor x = a.to({.device = device}), y = b.to({.device = device});
      return matmul(flip_a ? transpose(x, 0, 1) : x, flip_b ? transpose(y, 0, 1) : y);
    };
    set_precision(Precision::fp32);
    const Tensor exact = product(Device::reference);
    set_precision(Precision::bf16);
    const Tensor rounded = product(Device::reference);
    EXPECT_NE(rounded.values(), exact.values());
    for (const cpu::Isa isa : cpu::supported_isas()) {
      cpu::force_isa(cpu::name_of(isa));
      EXPECT_TRUE(passes(compare(product(Device::cpu), rounded, 1e-5))) << cpu::name_of(isa);
      const NoGrad keeps_packed_weights;
      EXPECT_TRUE(passes(compare(product(Device::cpu), rounded, 1e-5))) << cpu::name_of(isa);
    }
    for (const GpuGemm gemm : {GpuGemm::cublas, GpuGemm::own}) {
      set_gpu_gemm(gemm);
      EXPECT_TRUE(passes(compare(product(Device::emu), rounded, 1e-5)));
    }
  }
}

TEST_F(Speed, Tf32KeepsElevenBitsAndLeavesFloat64Alone) {
  set_precision(Precision::tf32);
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Options options{dtype, Device::emu};
    EXPECT_EQ(matmul(full({1, 1}, 1 + 0x1p-10 + 0x1p-13, options), ones({1, 1}, options)).item(),
              dtype == DType::float32 ? 1 + 0x1p-10 : 1 + 0x1p-10 + 0x1p-13);
  }
}

TEST_F(Speed, APackedWeightGivesTheSameBitsAndFollowsAWrite) {
  const Tensor weight = normal({300, 530});
  for (const int64_t rows : {1, 16, 50}) {
    const Tensor x = normal({rows, 530}), plain = linear(x, weight),
                 part = linear(x, slice(weight, 0, 7, 100));
    const NoGrad keeps_packed_weights;
    for (int repeat = 0; repeat < 2; ++repeat) {
      EXPECT_EQ(linear(x, weight).values(), plain.values());
      EXPECT_EQ(linear(x, slice(weight, 0, 7, 100)).values(), part.values());
    }
    kernels::copy_into(weight, 2 * weight);
    EXPECT_EQ(linear(x, weight).values(), (2 * plain).values());
  }
}

TEST_F(Speed, NoGradPacksAWeightOnceUnlessAPointerCanChangeIt) {
  Tensor weight = parameter(ones({40, 30}));
  const Tensor x = ones({1, 30});
  linear(x, weight);
  EXPECT_TRUE(weight.storage()->prepared().empty());
  const NoGrad no_grad;
  for (int repeat = 0; repeat < 2; ++repeat) linear(x, weight);
  EXPECT_EQ(weight.storage()->prepared().size(), 1U);

  auto* element = weight.mutable_data<float>();
  for (const float value : {2.0F, 3.0F}) {
    *element = value;
    EXPECT_EQ(linear(x, weight).values()[0], 29 + value);
  }
}

TEST_F(Speed, NoGradKeepsFewPackedViewsOfOneTensor) {
  const Tensor keys = ones({200, 64}), query = ones({1, 64});
  const NoGrad no_grad;
  for (int64_t count = 1; count <= 200; ++count) {
    ASSERT_EQ(linear(query, slice(keys, 0, 0, count)).values(), Values(count, 64));
  }
  EXPECT_LT(keys.storage()->prepared().size(), 30U);
}

TEST_F(Speed, AReplayedStepIsOneSubmissionAndReadsItsNewInput) {
  const Tensor weight = normal({5, 5}, {.device = Device::emu});
  const auto step = [&](const Tensor& x) {
    return std::vector{softmax(gelu(linear(linear(x, weight), weight)))};
  };
  Replay replay(step, Device::emu);
  for (int call = 0; call < 5; ++call) {
    const Tensor x = normal({1, 5}, weight.options());
    const int64_t before = emu::activity.submissions;
    const Tensor y = replay(x)[0];
    EXPECT_EQ(emu::activity.submissions - before,
              call == 0 ? 4 : 2);  // later, the input's copy and the graph
    EXPECT_EQ(y.values(), step(x)[0].values());
  }
}

TEST_F(Speed, AStepThatReadsAResultCannotBeRecorded) {
  Replay replay([](const Tensor& x) { return std::vector{x * sum(x).item()}; }, Device::emu);
  replay(ones({1, 2}));
  EXPECT_TRUE(contains(error_of<KernelError>([&] { replay(ones({1, 2})); }), "to or from the host"));
  EXPECT_EQ(sum(ones({2}, {.device = Device::emu})).item(), 2);
}

TEST_F(Speed, AnUploadOfSeveralPiecesArrivesWhole) {
  const Tensor x = uniform({(9 << 20) / 4 + 3}), back = x.to({.device = Device::emu}).to(Device::cpu);
  EXPECT_TRUE(std::equal(x.data<float>(), x.data<float>() + x.numel(), back.data<float>()));
}

TEST_F(Speed, TheProfileCountsCallsArithmeticAndBytes) {
  const Tensor a = ones({3, 5}), b = ones({5, 7});
  const Profile profile;
  gelu(gelu(matmul(a, b)));
  EXPECT_EQ(profile.costs().at("gemm").flops, 2 * 3 * 5 * 7);
  EXPECT_EQ(profile.costs().at("gemm").bytes, 4 * (15 + 35 + 21));
  EXPECT_EQ(profile.costs().at("map Gelu").calls, 2);
  EXPECT_EQ(profile.costs().at("map Gelu").bytes, 2 * 4 * (21 + 21));
}

void cube_reference(const Tensor& x, Tensor& y) {
  for (int64_t i = 0; i < x.numel(); ++i) y.mutable_data<float>()[i] = std::pow(x.data<float>()[i], 3);
}

TEST_F(Speed, AKernelOfOnesOwnRunsAndIsProfiled) {
  constexpr Kernel<void(const Tensor&, Tensor&)> kCube{.name = "cube", .reference = cube_reference};
  Tensor y({3}, {}), on_emu({3}, {.device = Device::emu});
  const Profile profile;
  kCube(from_values({3}, {1, 2, 3}), y);
  EXPECT_TRUE(near(y, {1, 8, 27}));
  EXPECT_EQ(profile.costs().at("cube").bytes, 2 * 4 * 3);
  EXPECT_TRUE(contains(error_of<Error>([&] { kCube(on_emu, on_emu); }), "no version for the device emu"));
}

}  // namespace
}  // namespace fg
