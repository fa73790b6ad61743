// Gradients can agree with a forward pass that is the wrong function, so here are values worked out apart.
#include <cmath>

#include "tests/support.h"

namespace fg {
namespace {

using Integers = std::vector<int64_t>;

Integers exactly(const Tensor& x) {
  const Tensor host = x.to(Device::cpu).contiguous();
  return {host.data<int64_t>(), host.data<int64_t>() + x.numel()};
}

class Ops : public testing::TestWithParam<Device> {
 protected:
  static Tensor tensor(const Shape& shape, const Values& values) {
    return from_values(shape, values, {.device = GetParam()});
  }
  static Tensor integers(const Shape& shape, const Integers& values) {
    return from_values(shape, values, {.device = GetParam()});
  }
};

TEST_P(Ops, Elementwise) {
  const Tensor x = tensor({3}, {-1, 0, 2}), column = tensor({2, 1}, {2, 4});
  EXPECT_TRUE(near(x + column, {1, 2, 4, 3, 4, 6}));
  EXPECT_TRUE(near(x / column - x * column, {1.5, 0, -3, 3.75, 0, -7.5}));
  EXPECT_TRUE(near(relu(x) + abs(x), {1, 0, 4}));
  EXPECT_TRUE(near(gelu(x), {-0.15865525, 0, 1.95449974}));
  EXPECT_TRUE(near(sigmoid(x), {0.26894142, 0.5, 0.88079708}));
  EXPECT_TRUE(near(exp(x), {0.36787944, 1, 7.3890561}));
  EXPECT_TRUE(near(log(sqrt(column)), {0.34657359, 0.69314718}));
}

TEST_P(Ops, SumsAndProducts) {
  const Tensor x = tensor({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_TRUE(near(sum(x, 0), {5, 7, 9}));
  EXPECT_TRUE(near(mean(x, -1), {2, 5}));
  EXPECT_TRUE(near(matmul(x, transpose(x, 0, 1)), {14, 32, 32, 77}));
  EXPECT_TRUE(near(linear(x, tensor({1, 3}, {1, 0, -2}), tensor({1}, {10})), {5, 2}));
  EXPECT_TRUE(near(concat({split(x, 1, {1, 2})[1], slice(x, 1, 0, 1)}, 1), {2, 3, 1, 5, 6, 4}));
}

TEST_P(Ops, LongSumsDoNotDrift) {
  const Tensor tenths = full({200000, 2}, 0.1, {.device = GetParam()});
  EXPECT_TRUE(near(sum(tenths, 0), {20000, 20000}, 2e-6));
  EXPECT_TRUE(near(sum(tenths), {40000}, 2e-6));
}

TEST_P(Ops, SoftmaxAndLayerNorm) {
  EXPECT_TRUE(near(softmax(tensor({2, 2}, {0, std::log(3), 1000, -1000})), {0.25, 0.75, 1, 0}));
  const Tensor weight = tensor({2}, {1, 2}), bias = tensor({2}, {0, 10});
  EXPECT_TRUE(near(layer_norm(tensor({2, 2}, {10001, 10003, 5, 5}), weight, bias, 3), {-0.5, 11, 0, 10}));
}

// Two heads of width 4. The first weighs the keys 1 to 3, and the second equally.
TEST_P(Ops, Attention) {
  const Tensor q = tensor({1, 1, 8}, {2 * std::log(3), 0, 0, 0, 0, 0, 0, 0});
  const Tensor k = tensor({1, 2, 8}, {0, 0, 0, 0, 1, 1, 1, 1, 1, 0, 0, 0, 5, 5, 5, 5});
  const Tensor v = tensor({1, 2, 8}, {4, 0, 0, 0, 4, 0, 0, 0, 0, 4, 0, 0, 0, 4, 0, 0});
  EXPECT_TRUE(near(attention(q, k, v, {.heads = 2}), {1, 3, 0, 0, 2, 2, 0, 0}));
}

TEST_P(Ops, CausalAttentionAveragesThePastWhenScoresAreEqual) {
  const Tensor equal = tensor({1, 3, 1}, {0, 0, 0});
  EXPECT_TRUE(near(attention(equal, equal, tensor({1, 3, 1}, {2, 4, 9}), {.causal = true}), {2, 3, 5}));
}

TEST_P(Ops, WavesLengthsAndScans) {
  const Tensor x = tensor({3}, {-1, 0, 2});
  EXPECT_TRUE(near(gelu_tanh(x), {-0.15880801, 0, 1.95459769}));
  EXPECT_TRUE(near(sin(x) + 2 * cos(x), {0.23913363, 2, 0.07700375}));
  EXPECT_TRUE(near(normalize(tensor({2, 2}, {3, -4, 0, 0})), {0.6, -0.8, 0, 0}));
  EXPECT_TRUE(near(normalize(tensor({2}, {1, -3}), 1), {0.25, -0.75}));
  EXPECT_TRUE(
      near(scan(tensor({1, 3, 2}, {1, 2, 3, 4, 5, 6}), tensor({2}, {10, 0.5})), {1, 2, 13, 24, 11.5, 18}));
}

TEST_P(Ops, IndicesAndPatches) {
  EXPECT_TRUE(near(gather(tensor({2, 2}, {1, 2, 3, 4}), integers({3}, {1, 1, 0})), {3, 4, 3, 4, 1, 2}));
  EXPECT_TRUE(near(top_k(tensor({5}, {1, 7, 3, 7, 5}), 3), {1, 3, 4}));
  const Tensor image = tensor({1, 1, 2, 4}, {1, 2, 3, 4, 5, 6, 7, 8}),
               filters = tensor({2, 1, 2, 2}, {1, 1, 1, 1, 0, 1, -1, 0});
  EXPECT_TRUE(near(patch_conv(image, filters), {14, -3, 22, -3}));
}

TEST_P(Ops, Losses) {
  const Tensor logits = tensor({1, 2}, {0, std::log(3)}), first = tensor({1, 2}, {1, 0});
  EXPECT_TRUE(near(cross_entropy(logits, first), {std::log(4)}));
  EXPECT_TRUE(near(focal_loss(logits, first, tensor({2}, {2, 0})), {0.75 * 0.75 * std::log(4)}));
  EXPECT_TRUE(near(binary_cross_entropy(logits, first), {std::log(2), std::log(4)}));
  EXPECT_TRUE(near(
      l1_loss(tensor({2, 2}, {1, -2, 3, 3}), tensor({2, 2}, {0, 0, 0, -1000}), tensor({2}, {2, 0})), {6, 0}));
}

TEST_P(Ops, BinaryCrossEntropyCorrectsItsWorstMistakes) {
  const Tensor logits = parameter(tensor({3}, {-500, 150, 150}));
  const Tensor loss = binary_cross_entropy(logits, tensor({3}, {1, 0, 1}));
  backward(sum(loss));
  EXPECT_TRUE(near(loss, {500, 150, 0}));
  EXPECT_TRUE(near(grad(logits), {-1, 1, 0}));
}

TEST_P(Ops, AnIndexOutsideItsTableIsNamedWithItsOp) {
  const Tensor table = tensor({3}, {10, 20, 30});
  for (const int64_t bad : Integers{3, -1, (int64_t{1} << 53) + 1, INT64_MIN}) {
    Integers numbers(70, 2);
    numbers[41] = bad;
    const Tensor indices = integers({70}, numbers);
    const auto names = [&](const char* op, const auto& call) {
      return contains(error_of<Error>([&] { call().values(); }), text(op, ": the index ", bad));
    };
    EXPECT_TRUE(names("gather", [&] { return gather(table, indices); }));
    EXPECT_TRUE(names("take_along", [&] { return take_along(table, indices, 0); }));
    EXPECT_TRUE(names("one_hot", [&] { return one_hot(indices, 3); }));
    if (bad > 0) {
      EXPECT_TRUE(names("cross_entropy", [&] { return cross_entropy(expand(table, {70, 3}), indices); }));
    }
    EXPECT_EQ(gather(table, integers({1}, {2})).item(), 30);
  }
}

TEST_P(Ops, IntegersStayExactBeyondFloat64) {
  constexpr int64_t kBig = (int64_t{1} << 53) + 1;
  const Tensor x = integers({2, 2}, {kBig - 1, kBig, INT64_MIN, 3}), first = slice(x, 0, 0, 1);
  EXPECT_EQ(exactly(transpose(x, 0, 1)), (Integers{kBig - 1, INT64_MIN, kBig, 3}));
  EXPECT_EQ(exactly(2 * first + 1), (Integers{2 * kBig - 1, 2 * kBig + 1}));
  EXPECT_EQ(exactly(sum(first)), Integers{2 * kBig - 1});
  EXPECT_EQ(exactly(sum(x, 0)), (Integers{INT64_MIN + kBig - 1, kBig + 3}));
  EXPECT_EQ(exactly(argmax(x, 1)), (Integers{1, 1}));
  EXPECT_EQ(exactly(min(x, -1)), (Integers{kBig - 1, INT64_MIN}));
  EXPECT_EQ(exactly(equal(x, integers({}, {kBig}))), (Integers{0, 1, 0, 0}));
  EXPECT_EQ(exactly(clamp(x, 0, INFINITY)), (Integers{kBig - 1, kBig, 0, 3}));
  EXPECT_EQ(exactly(where(tensor({2}, {0, 0.5}), first, -first)), (Integers{1 - kBig, kBig}));
  EXPECT_EQ(exactly(pad(gather(x, integers({}, {0})), 0, 1, 0)), (Integers{0, kBig - 1, kBig}));
  EXPECT_TRUE(contains(text(x), "int64 [2, 2]"));
  EXPECT_TRUE(contains(text(x), "9007199254740993"));
}

TEST_P(Ops, IntegersTakeNoGradient) {
  const Tensor x = parameter(tensor({3}, {-1.9, 0.5, 2.9})), whole = x.to(DType::int64);
  EXPECT_EQ(exactly(whole), (Integers{-1, 0, 2}));
  EXPECT_FALSE(whole.requires_grad() || whole.to(DType::float32).requires_grad());
  EXPECT_FALSE(greater(x, x).requires_grad() || argmax(x, 0).requires_grad());
  EXPECT_THROW(parameter(whole), ShapeError);
  for (const double bad : Values{NAN, INFINITY, 0x1p63}) {
    EXPECT_THROW(tensor({1}, {bad}).to(DType::int64), Error);
  }
}

// Few different values, so that there are many ties.
TEST_P(Ops, ArgmaxOfARandomViewIsTheFirstOfTheLargest) {
  Dice dice;
  for (int trial = 0; trial < 20; ++trial) {
    const Shape shape{dice(1, 4), dice(1, 40), dice(1, 3)};
    const Tensor stored = uniform(shape, 0, 4).to({DType::int64, GetParam()});
    std::vector axes = {0, 1, 2};
    for (int64_t turn = dice(0, 5); turn > 0; --turn) std::next_permutation(axes.begin(), axes.end());
    const Tensor x = permute(stored, axes);
    const int axis = static_cast<int>(dice(-3, -1));
    const Integers all = exactly(x), places = exactly(argmax(x, axis)), largest = exactly(max(x, axis));
    const int64_t n = x.size(axis), inner = x.shape().from(axis + 4).numel();
    for (int64_t at = 0; at < std::ssize(places); ++at) {
      Integers line(n);
      for (int64_t i = 0; i < n; ++i) line[i] = all[(at / inner * n + i) * inner + at % inner];
      ASSERT_EQ(places[at], std::ranges::max_element(line) - line.begin()) << x.shape() << axis;
      ASSERT_EQ(largest[at], line[places[at]]);
    }
  }
}

TEST_P(Ops, IndexOpsTakeEmptyTensors) {
  const Tensor x = parameter(tensor({0, 3}, {})), none = integers({0}, {});
  const Tensor y = stack({max(x, 1), take_along(x, argmax(x, 1), 1)}, 0);
  backward(sum(y) + sum(cross_entropy(x, none)) + sum(gather(x, none)) + sum(where(x, pad(x, 0, 0, 0), x)));
  EXPECT_EQ(y.shape(), (Shape{2, 0, 1}));
  EXPECT_EQ(grad(x).shape(), x.shape());
  EXPECT_EQ(one_hot(none, 4).shape(), (Shape{0, 4}));
  EXPECT_EQ(multinomial(x).shape(), (Shape{0, 1}));
  EXPECT_THROW(max(x, 0), ShapeError);
}

TEST_P(Ops, MultinomialFollowsItsWeightsAndTheSeed) {
  const Tensor weights = expand(tensor({5}, {0, 1, 0, 3, 0}), {4000, 5});
  manual_seed(test_seed());
  const Tensor drawn = multinomial(weights);
  const Values shares = mean(one_hot(squeeze(drawn, 1), 5), 0).values();
  EXPECT_EQ(shares[0] + shares[2] + shares[4], 0);
  EXPECT_NEAR(shares[3], 0.75, 0.04);  // six deviations
  EXPECT_NE(multinomial(weights).values(), drawn.values());
  manual_seed(test_seed());
  EXPECT_EQ(multinomial(weights.to(Device::cpu)).values(), drawn.values());
  for (const double bad : Values{-0.5, NAN, INFINITY, 0}) {
    EXPECT_THROW(multinomial(tensor({2}, {0, bad})), Error);
  }
}

TEST_P(Ops, AssignUpdatesAParameterInPlace) {
  const Tensor w = parameter(tensor({2, 2}, {1, 2, 3, 4})), handle = w.detach();
  backward(sum(w * w));
  assign(w, w - 0.25 * grad(w));
  assign(w, transpose(w, 0, 1));
  EXPECT_TRUE(near(handle, {0.5, 1.5, 1, 2}));
  zero_grad(w);
  backward(sum(w * w));
  EXPECT_TRUE(near(grad(w), {1, 3, 2, 4}));

  const Tensor loss = sum(w * w);
  assign(slice(w.detach(), 0, 1, 1), tensor({}, {7}));
  EXPECT_TRUE(near(w, {0.5, 1.5, 7, 7}));
  EXPECT_TRUE(contains(error_of<Error>([&] { backward(loss); }), "overwritten"));
  EXPECT_TRUE(contains(error_of<Error>([&] { assign(w + w, w); }), "not a parameter"));
}

TEST_P(Ops, FocalLossStaysFiniteWhereProbabilitiesRoundTo0Or1) {
  const Tensor logits = parameter(tensor({2, 2}, {200, -200, 200, -200}));
  const Tensor loss = focal_loss(logits, tensor({2, 2}, {1, 0, 0, 1}), tensor({2}, {0.025, 0.025}));
  backward(sum(loss));
  EXPECT_TRUE(near(loss, {0, 400}));
  EXPECT_TRUE(near(grad(logits), {0, 0, 1, -1}));
}

TEST_P(Ops, AClassWithNoTargetMayBeRuledOut) {
  const Tensor logits = parameter(tensor({3}, {0, -INFINITY, std::log(3)})), first = tensor({3}, {1, 0, 0});
  const Tensor loss = cross_entropy(logits, first) + focal_loss(logits, first, tensor({3}, {0, 2, 2}));
  backward(loss);
  EXPECT_TRUE(near(loss, {2 * std::log(4)}));
  EXPECT_TRUE(near(grad(logits), {-1.5, 0, 1.5}));
}

TEST_P(Ops, NormalizeHasAFiniteGradientAtZero) {
  const Tensor x = parameter(tensor({2}, {0, 0}));
  backward(sum(normalize(x, 2, /*floor=*/0.5) + normalize(x, 1, /*floor=*/0.25)));
  EXPECT_TRUE(near(grad(x), {6, 6}));
}

TEST_P(Ops, WhereLeavesOutANanThatItDoesNotTake) {
  const Tensor x = clamp(tensor({4}, {-3, NAN, 0.5, INFINITY}), -1, 2);
  EXPECT_TRUE(std::isnan(x.values()[1]));
  EXPECT_TRUE(near(where(tensor({4}, {1, 0, -2, 1}), x, tensor({}, {7})), {-1, 7, 0.5, 2}));
}

TEST_P(Ops, TheSlopeOfAKinkIsZero) {
  const Tensor x = parameter(tensor({1, 1}, {0}));
  backward(sum(relu(x) + abs(x)) + sum(l1_loss(x, x.detach(), tensor({1}, {1}))));
  EXPECT_EQ(grad(x).item(), 0);
}

// Random sizes, with each operand a transposed or a padded view.
TEST_P(Ops, AgreeWithTheReferenceOnRandomShapesAndStrides) {
  Dice dice;
  for (int trial = 0; trial < 12; ++trial) {
    const int64_t batch = dice(1, 3), n = dice(1, 40), m = dice(2, 40), heads = dice(1, 3),
                  width = heads * dice(3, 20);
    const auto f = [=](Args a) {
      const Tensor x = transpose(a[0], 1, 2), memory = slice(a[1], 2, 1, width);
      const Tensor h = attention(linear(x, transpose(a[2], 0, 1), a[3]), memory, gelu(memory), {heads, 0.2});
      return matmul(softmax(layer_norm(h + x, a[3], a[3])), transpose(memory, 1, 2)) + mean(x, 2);
    };
    const std::vector inputs = {normal({batch, width, n}), normal({batch, m, width + 2}),
                                normal({width, width}) / 4, normal({width})};
    set_gpu_gemm(trial % 2 == 0 ? GpuGemm::own : GpuGemm::cublas);
    EXPECT_TRUE(passes(matches_reference(f, inputs, {DType::float64, GetParam()})))
        << inputs[0].shape() << inputs[1].shape();
  }
}

INSTANTIATE_TEST_SUITE_P(On, Ops, testing::ValuesIn(available_devices()), testing::PrintToStringParamName());

TEST(Permutation, HoldsEachNumberOnceAndFollowsTheSeed) {
  manual_seed(test_seed());
  Integers order = exactly(permutation(50));
  EXPECT_NE(order, exactly(permutation(50)));
  manual_seed(test_seed());
  EXPECT_EQ(order, exactly(permutation(50)));
  std::ranges::sort(order);
  EXPECT_EQ(order, exactly(arange(50)));
}

TEST(OpErrors, NameTheOpThatWasCalledAndNoneUnderIt) {
  const Tensor x = ones({2, 3}), other = ones({4}), whole = arange(2), q = ones({1, 2, 4});
  // clang-format off
  const std::pair<const char*, std::function<void()>> mistakes[] = {
      {"tanh", [&] { tanh(whole); }},
      {"pow", [&] { pow(Tensor(), 2); }},
      {"divide", [&] { whole / (whole + 1); }},
      {"arithmetic with a number", [&] { whole * 0.5; }},
      {"mean", [&] { mean(whole); }},
      {"sum", [&] { sum(x, 2); }},
      {"matmul", [&] { matmul(x.to(DType::int64), x.to(DType::int64)); }},
      {"clamp", [&] { clamp(x, 2, 1); }},
      {"maximum", [&] { maximum(x, other); }},
      {"equal", [&] { equal(whole, other); }},
      {"where", [&] { where(other, x, x); }},
      {"min", [&] { min(x, 2); }},
      {"argmax", [&] { argmax(x, -3); }},
      {"softmax", [&] { softmax(x, 2); }},
      {"log_softmax", [&] { log_softmax(whole); }},
      {"permute", [&] { permute(x, {0, -2}); }},
      {"stack", [&] { stack({x, other}, 0); }},
      {"stack", [&] { stack({x, x}, 3); }},
      {"squeeze", [&] { squeeze(x, 2); }},
      {"unsqueeze", [&] { unsqueeze(x, -4); }},
      {"pad", [&] { pad(x, 0, -2, -1); }},
      {"gather", [&] { gather(x, zeros({1})); }},
      {"take_along", [&] { take_along(x, whole, 0); }},
      {"one_hot", [&] { one_hot(x, 3); }},
      {"cross_entropy", [&] { cross_entropy(x, arange(3)); }},
      {"cross_entropy", [&] { cross_entropy(x, zeros({2})); }},
      {"mse_loss", [&] { mse_loss(x, ones({2, 1})); }},
      {"attention", [&] { attention(q, q, q, {.mask = ones({3, 1, 2, 2})}); }},
      {"assign", [&] { assign(x, other); }},
      {"assign", [&] { assign(expand(other, {2, 4}), other); }},
  };
  // clang-format on
  for (const auto& [op, mistake] : mistakes) {
    const std::string message = error_of<Error>(mistake);
    EXPECT_TRUE(message.starts_with(text(op, ": "))) << op << " said: " << message;
  }
}

TEST(OpErrors, NameTheOpTheShapesAndTheFix) {
  const std::string message = error_of<ShapeError>([] { linear(zeros({8, 5}), zeros({5, 3})); });
  for (const char* part : {"linear", "[8, 5]", "[5, 3]", "transposed"}) EXPECT_TRUE(contains(message, part));
  const Tensor x = zeros({1, 2, 6});
  EXPECT_THROW(attention(x, x, x, {.heads = 4}), ShapeError);
  EXPECT_THROW(layer_norm(x, ones({5}), ones({5})), ShapeError);
  EXPECT_THROW(matmul(x, x), ShapeError);
  EXPECT_THROW(cross_entropy(x, zeros({2})), ShapeError);
  EXPECT_THROW(concat({x, zeros({1, 3, 5})}, 1), ShapeError);
  EXPECT_THROW(split(x, 2, {2, 2}), ShapeError);
  EXPECT_THROW(dropout(x, 1.5), Error);
}

TEST(Ops, ExactQuotientsAndMeansAreExact) {
  for (const Device device : available_devices()) {
    for (const DType dtype : {DType::float32, DType::float64}) {
      for (const int64_t n : {41, 47, 49, 98, 107}) {
        EXPECT_EQ((full({1}, 2.0 * n, {dtype, device}) / n).item(), 2);
        EXPECT_EQ(mean(ones({n}, {dtype, device})).item(), 1);
      }
    }
  }
  EXPECT_TRUE(contains(error_of<Error>([] { arange(3) / 0.5; }), "divide"));
  EXPECT_TRUE(contains(error_of<Error>([] { arange(3) * 0x1p60; }), "too large to be exact"));
}

}  // namespace
}  // namespace fg
