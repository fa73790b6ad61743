#include "engine/cpu/gemm.h"
#include "engine/cpu/packed_gemm.h"
#include "engine/cpu/vector_math.h"
#include "engine/storage.h"
#include "tests/support.h"

namespace fg::cpu {
namespace {

// Small whole numbers, so that every sum is exact in any order and one wrong term shows.
Tensor whole_numbers(Dice& dice, int64_t rows, int64_t cols, bool transposed, Options options) {
  Values values(rows * cols);
  for (double& value : values) value = static_cast<double>(dice(-4, 4));
  return transposed ? transpose(from_values({cols, rows}, values, options), 0, 1)
                    : from_values({rows, cols}, values, options);
}

template <class T, class Set>
void check_product(Dice& dice, int64_t m, int64_t n, int64_t k) {
  const Options options{detail::dtype_of<T>()};
  const Tensor a = whole_numbers(dice, m, k, dice(0, 1), options),
               b = whole_numbers(dice, k, n, dice(0, 1), options);
  const Tensor bias = whole_numbers(dice, 1, n, false, options);
  const T* addend = dice(0, 1) ? bias.data<T>() : nullptr;
  // c lies inside a larger matrix, which shows a write past its edges.
  Tensor ours = full({m + 1, n + 3}, 77, options), plain = full({m + 1, n + 3}, 77, options);
  PackedGemm<T, Set>::multiply(read_matrix<T>(a), read_matrix<T>(b), addend,
                               write_matrix<T>(ours).block(0, 1, m, n));
  multiply_plain(read_matrix<T>(a), read_matrix<T>(b), addend, write_matrix<T>(plain).block(0, 1, m, n));
  ASSERT_EQ(ours.values(), plain.values()) << m << " x " << n << " x " << k;
}

// Every height and width that a tile can have, then sizes past each level of blocking.
template <class T, class Set>
void check_every_tile() {
  using Gemm = PackedGemm<T, Set>;
  Dice dice;
  for (int64_t m = 1; m <= kTileRows + 1; ++m) {
    for (int64_t n = 1; n <= Gemm::kTileCols + 1; ++n) {
      check_product<T, Set>(dice, m, n, dice(1, 2 * Gemm::kLanes + 1));
    }
  }
  for (int trial = 0; trial < 6; ++trial) {
    check_product<T, Set>(dice, 55, (trial % 2 == 0 ? 1 : 4) * Gemm::kTileCols + 3, kDepth + 5);
    check_product<T, Set>(dice, 7, Gemm::block_cols(19) + 19, 19);
    check_product<T, Set>(dice, 7, Gemm::block_cols(kDepth) + 19, kDepth + 5);
  }
}

// Without a target, the compiler splits wide vectors. So these tile shapes run on any machine.
TEST(PackedGemm, TilesOfAvx512) { check_every_tile<float, Registers<64, 4>>(); }
TEST(PackedGemm, TilesOfAvx2) { check_every_tile<float, Registers<32, 2>>(); }
TEST(PackedGemm, TilesOfNeon) { check_every_tile<float, Neon>(); }
TEST(PackedGemm, TilesOfPortable) { check_every_tile<float, Portable>(); }

class EachIsa : public testing::TestWithParam<Isa> {
  void SetUp() override { force_isa(name_of(GetParam())); }
  void TearDown() override {
    force_isa(name_of(supported_isas().back()));
    set_num_threads(threads_);
  }
  int threads_ = num_threads();
};

TEST_P(EachIsa, MultipliesEveryTileExactly) {
  ASSERT_EQ(current_isa(), GetParam());
  Dice dice;
  for (const DType dtype : {DType::float32, DType::float64}) {
    for (int64_t m = 1; m <= kTileRows + 1; ++m) {
      for (int64_t n = 1; n <= 65; ++n) {
        const int64_t k = n % 16 == 0 ? kDepth + 3 : dice(1, 35);
        const Tensor a = whole_numbers(dice, m, k, dice(0, 1), {dtype}),
                     b = whole_numbers(dice, k, n, dice(0, 1), {dtype});
        const Options plain{dtype, Device::reference};
        ASSERT_EQ(matmul(a, b).values(), matmul(a.to(plain), b.to(plain)).values())
            << m << " x " << n << " x " << k;
      }
    }
  }
}

// As for the gradient of a wide layer's weight. The sizes leave a short strip, and a short block of k.
TEST_P(EachIsa, MultipliesATransposedMatrixThatIsPackedInParts) {
  Dice dice;
  for (const DType dtype : {DType::float32, DType::float64}) {
    const int64_t m = kMostStripBytes / (kDepth / 2 * sizeof(float)) + 5, k = kDepth + 3;
    const Tensor a = whole_numbers(dice, m, k, true, {dtype}), b = whole_numbers(dice, k, 67, false, {dtype});
    const Options plain{dtype, Device::reference};
    set_num_threads(1);
    ASSERT_EQ(matmul(a, b).values(), matmul(a.to(plain), b.to(plain)).values());
  }
}

TEST_P(EachIsa, OneRowTimesAPackedWeightGivesTheTilesBits) {
  Dice dice;
  for (int trial = 0; trial < 12; ++trial) {
    const Options options{trial % 3 == 0 ? DType::float64 : DType::float32};
    const int64_t n = trial == 1 ? 512 : dice(1, 700), k = trial % 4 == 2 ? kDepth + 3 : dice(1, 35);
    const Tensor x = normal({1, k}, options), weight = normal({n, k}, options);
    const Tensor bias = trial % 2 == 0 ? normal({n}, options) : Tensor();
    const Values unpacked = linear(x, weight, bias).values();
    set_num_threads(static_cast<int>(dice(1, 3)));
    const NoGrad no_grad;
    ASSERT_EQ(linear(x, weight, bias).values(), unpacked) << n << " x " << k;
  }
}

TEST_P(EachIsa, ABatchOfPackedWeightsGivesTheTilesBits) {
  Dice dice;
  for (int trial = 0; trial < 6; ++trial) {
    const int64_t k = dice(300, 400), n = dice(440, 500);
    const Tensor x = normal({3, dice(1, 8), k});
    Tensor weights = trial % 2 == 0 ? normal({3, k, n}) : transpose(normal({3, n, k}), 1, 2);
    if (trial == 4) weights = expand(slice(weights, 0, 1, 1), weights.shape());
    const Values unpacked = matmul(x, weights).values();
    set_num_threads(static_cast<int>(dice(1, 4)));
    const NoGrad no_grad;
    for (int use = 0; use < 2; ++use) ASSERT_EQ(matmul(x, weights).values(), unpacked) << trial;
    EXPECT_EQ(weights.storage()->prepared().size(), trial == 4 ? 0 : 1);
  }
}

TEST_P(EachIsa, GivesTheSameBitsOnAnyNumberOfThreads) {
  const Tensor x = normal({3, 67, 264}), w = normal({264, 264}), b = normal({264});
  const auto run = [&](int threads) {
    set_num_threads(threads);
    const RandomScope scope(1);
    const Tensor weight = parameter(w), bias = parameter(b),
                 h = layer_norm(gelu(linear(x, weight, bias)), bias, bias);
    backward(sum(softmax(attention(h, h, h, {.heads = 4, .dropout = 0.1})) * x));
    return concat({reshape(grad(weight), {-1}), grad(bias)}, 0).values();
  };
  const Values alone = run(1);
  for (const int threads : {2, 3, 7}) EXPECT_TRUE(run(threads) == alone) << threads << " threads";
}

TEST_P(EachIsa, PassesNanOn) {
  const Tensor x = from_values({1, 3}, {1, NAN, 2});
  for (const Tensor& y : {relu(x), gelu(x), exp(x), sigmoid(x), softmax(x)}) {
    EXPECT_TRUE(std::isnan(y.values()[1]));
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, EachIsa, testing::ValuesIn(supported_isas()),
                         [](const auto& isa) { return name_of(isa.param); });

TEST(Isa, RefusesOneThatTheCpuLacks) {
  EXPECT_TRUE(contains(error_of([] { force_isa("vax"); }), "portable"));
}

TEST(VectorMath, KeepsItsStatedErrors) {
  for (int i = -87000; i <= 88000; ++i) {
    const float x = static_cast<float>(i) / 1000;
    ASSERT_NEAR(VectorMath::exp(x) / std::exp(double{x}), 1, 2e-7) << x;
    ASSERT_NEAR(VectorMath::normal_cdf(x / 8), std::erfc(-x / 8 / std::sqrt(2.0)) / 2, 4e-7) << x / 8;
  }
  EXPECT_EQ(VectorMath::exp(-INFINITY), 0);
  EXPECT_EQ(VectorMath::exp(1000.F), INFINITY);
}

}  // namespace
}  // namespace fg::cpu
