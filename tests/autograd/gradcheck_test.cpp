#include <cmath>

#include "engine/kernels.h"
#include "layers/transformer.h"
#include "tests/support.h"

namespace fg {
namespace {

using Inputs = std::function<std::vector<Tensor>()>;
using Unary = std::function<Tensor(const Tensor&)>;

Inputs normals(const Shape& shape, double scale = 1) {
  return [=] { return std::vector{scale * normal(shape)}; };
}

// The verdict holds on several seeds, and its message has these words.
testing::AssertionResult gives(bool verdict, const TensorFunction& f, const Inputs& inputs,
                               const std::string& words) {
  for (uint64_t seed = 0; seed < (is_thorough() ? 100 : 3); ++seed) {
    const CheckResult result = gradcheck(f, inputs(), {.seed = seed});
    if (bool(result) != verdict || !contains(result.message, words)) {
      return testing::AssertionFailure() << text(result);
    }
  }
  return testing::AssertionSuccess();
}
testing::AssertionResult accepted(const TensorFunction& f, const Inputs& inputs) {
  return gives(true, f, inputs, "");
}
testing::AssertionResult rejected(const TensorFunction& f, const Inputs& inputs, const std::string& words) {
  return gives(false, f, inputs, words);
}

// An elementwise op with a slope of the test's choosing.
TensorFunction op_with(const Unary& value, const Unary& slope) {
  return [=](Args a) {
    const Tensor x = a[0].detach();
    return record("mine", value(x), {a[0]}, [=](const Tensor& dy) { return Grads{slope(x) * dy}; });
  };
}

TensorFunction square_with(const std::function<Tensor(const Tensor& x, const Tensor& dy)>& backward) {
  return [=](Args a) {
    const Tensor x = a[0].detach();
    return record("square", x * x, {a[0]}, [=](const Tensor& dy) { return Grads{backward(x, dy)}; });
  };
}

TensorFunction square_times(double factor) {
  return square_with([=](const Tensor& x, const Tensor& dy) { return factor * 2 * x * dy; });
}

Tensor edited(const Tensor& x, const std::function<void(Values&)>& edit) {
  Values values = x.values();
  edit(values);
  return from_values(x.shape(), values, x.options());
}

TensorFunction square_edited(const std::function<void(Values&)>& edit) {
  return square_with([=](const Tensor& x, const Tensor& dy) { return edited(2 * x * dy, edit); });
}

TEST(Gradcheck, ItsMessageGivesThePlaceBothNumbersAndThePattern) {
  const CheckResult halved = gradcheck(square_times(0.5), {full({1, 2}, 3)}, {.seed = 9});
  for (const char* part :
       {"element [0, 0] of input 0", "backward gives", "finite differences give", "0.5 times", "seed 9"}) {
    EXPECT_TRUE(contains(halved.message, part));
  }
  EXPECT_TRUE(rejected(square_times(1.0001), normals({3, 5}), "1.0001 times"));
  EXPECT_TRUE(rejected(square_with([](const Tensor& x, const Tensor&) { return 2 * x; }), normals({5}),
                       "multiply by dy"));
  EXPECT_TRUE(rejected(square_times(-1), normals({3, 5}), "wrong sign"));
  EXPECT_TRUE(rejected(square_times(0), normals({3, 5}), "zeros"));
  EXPECT_TRUE(rejected(op_with(relu, [](const Tensor& x) { return 1 + 0 * x; }), normals({30}),
                       "true gradient is zero"));
  EXPECT_TRUE(rejected([](Args a) { return a[0].detach(); }, normals({3}), "zeros everywhere"));
}

TEST(Gradcheck, FindsOneWrongElementAmongMany) {
  const Inputs many = normals({20001});
  EXPECT_TRUE(rejected(square_edited([](Values& g) { g.back() *= 1.001; }), many, "element [20000]"));
  EXPECT_TRUE(rejected(square_edited([](Values& g) { g[7] = NAN; }), many,
                       "element [7] of the gradient of input 0 is NaN"));
  EXPECT_TRUE(rejected(square_edited([](Values& g) { g[7] = INFINITY; }), many, "infinite"));
  EXPECT_TRUE(rejected(square_edited([](Values& g) { std::swap(g[1], g[2]); }), normals({500}),
                       "finite differences"));
  EXPECT_TRUE(rejected([](Args a) { return log(a[0]); }, normals({50}), "of the output is NaN"));
}

TEST(Gradcheck, ASmallGradientDoesNotHideBehindALargeOne) {
  const Unary wrong_below_zero = [](const Tensor& x) { return exp(x) * x / abs(x); };
  EXPECT_TRUE(rejected(op_with(exp, wrong_below_zero), normals({100}, 10), "wrong sign"));
  const Tensor both_sides = from_values({8}, {-20, -9, -3, -1, 1, 3, 9, 20});
  EXPECT_TRUE(contains(gradcheck(op_with(exp, wrong_below_zero), {both_sides}).message,
                       "all with an input of -1 or less"));
  const Unary smallest_wrong = [](const Tensor& x) {
    return edited(exp(x), [](Values& slopes) { *std::ranges::min_element(slopes) *= 1.001; });
  };
  EXPECT_TRUE(rejected(op_with(exp, smallest_wrong), normals({100}, 30), "wrong at 1 of"));
}

TEST(Gradcheck, CatchesWhatAPlainSumOrALooseToleranceWouldMiss) {
  EXPECT_TRUE(rejected([](Args a) { return softmax(a[0].detach()) + 0 * a[0]; }, normals({3, 5}), "zeros"));
  const Unary root = [](const Tensor& x) { return sqrt(x * x + 1 + 1e-5); };
  EXPECT_TRUE(
      rejected(op_with(root, [](const Tensor& x) { return x / sqrt(x * x + 1); }), normals({30}), "epsilon"));
}

TEST(Gradcheck, DoesNotPassWhatItCouldNotMeasure) {
  const Tensor outside = normal({3}, {DType::float64});
  const Inputs two = [] { return std::vector{normal({3}), normal({3})}; };
  EXPECT_TRUE(rejected([&](Args) { return exp(outside); }, normals({3}), "f ignores its arguments"));
  EXPECT_TRUE(rejected([&](Args a) { return a[0] * square_times(2)({outside}); },
                       [&] {
                         return std::vector{normal({3}), outside};
                       },
                       "uses the tensor outside"));
  EXPECT_TRUE(rejected(square_times(1), normals({0, 5}), "empty"));
  EXPECT_TRUE(rejected([](Args a) { return 1 + 1e-20 * a[0]; }, normals({3}), "rounding"));
  EXPECT_TRUE(rejected([](Args a) { return a[0] + 1e-20 * a[1]; }, two, "rounding"));
  EXPECT_TRUE(rejected([](Args a) { return a[0] * std::rand(); }, normals({3}), "other values each time"));
  for (int digits = 0; digits < 22; ++digits) {
    for (const double factor : {0.0, 1.001}) {
      EXPECT_FALSE(gradcheck([&](Args a) { return 1 + std::pow(0.1, digits) * square_times(factor)(a); },
                             {normal({3, 5})}))
          << digits << " digits down, with the factor " << factor;
    }
  }
}

TEST(Gradcheck, HandsAnOpTheTensorsOfRealUse) {
  const Inputs matrix = normals({3, 5});
  const auto flat_dy =
      square_with([](const Tensor& x, const Tensor& dy) { return 2 * x * as_if_contiguous(dy); });
  EXPECT_TRUE(rejected(flat_dy, matrix, "strided dy"));
  EXPECT_TRUE(rejected([&](Args a) { return exp(flat_dy(a)); }, matrix, "strided dy"));
  EXPECT_TRUE(
      rejected(square_with([](const Tensor& x, const Tensor& dy) { return 2 * as_if_contiguous(x) * dy; }),
               matrix, "strided inputs"));
  const auto only_stride_0 = [](const Tensor& x) { return x.stride(0) == 0 ? as_if_contiguous(x) : x; };
  EXPECT_TRUE(
      rejected(square_with([&](const Tensor& x, const Tensor& dy) { return 2 * x * only_stride_0(dy); }),
               matrix, "broadcast dy"));
  EXPECT_TRUE(
      rejected(square_with([&](const Tensor& x, const Tensor& dy) { return 2 * only_stride_0(x) * dy; }),
               matrix, "broadcast inputs"));

  const auto into_dy = [](const Tensor& x, const Tensor& dy) {
    kernels::copy_into(dy, 2 * x * dy);
    return dy;
  };
  EXPECT_TRUE(rejected(square_with(into_dy), matrix, "'square' overwrites dy"));
  const auto into_x = [](const Tensor& x, const Tensor& dy) {
    kernels::copy_into(x, 2 * x * dy);
    return x;
  };
  EXPECT_TRUE(rejected(square_with(into_x), matrix, "overwrites an input"));

  Tensor saved;  // one place for all calls
  const auto shares_its_memory = [&](Args a) {
    saved = a[0].detach();
    return square_with([&](const Tensor&, const Tensor& dy) { return 2 * saved * dy; })(a);
  };
  EXPECT_TRUE(rejected(shares_its_memory, matrix, "runs twice"));
  const auto shares_its_mask = [&](Args a) {
    saved = relu(a[0].detach()) / a[0].detach();
    return op_with(relu, [&](const Tensor&) { return saved; })(a);
  };
  EXPECT_TRUE(rejected(shares_its_mask, normals({8, 8}), "runs twice"));
  EXPECT_TRUE(rejected(square_with([](const Tensor& x, const Tensor& dy) { return 2 * x * abs(dy); }),
                       normals({}), ""));
}

TEST(Gradcheck, PassesTrueZeros) {
  EXPECT_TRUE(accepted([](Args a) { return softmax(a[0] + a[1]); },
                       [] {
                         return std::vector{normal({3, 5}), normal({3, 1})};
                       }));
  EXPECT_TRUE(accepted([](Args a) { return sum(softmax(a[0]), 1); }, normals({3, 5})));
  const Tensor gain = ones({5}, {DType::float64});
  EXPECT_TRUE(gives(
      true, [&](Args a) { return sum(layer_norm(a[0], gain, 0 * gain)); }, normals({3, 5}),
      "zero everywhere"));
  const auto bias_before_batch_norm = [](Args a) {
    const Tensor centred = a[0] + a[1] - mean(a[0] + a[1], 0);
    return centred / sqrt(mean(centred * centred, 0) + 1e-5);
  };
  EXPECT_TRUE(accepted(bias_before_batch_norm, [] { return std::vector{normal({3, 5}), normal({5})}; }));
  EXPECT_TRUE(gives(
      true, [](Args a) { return exp(a[0]); },
      [] {
        return std::vector{normal({3}), normal({3})};
      },
      "Nothing follows from input 1"));
  EXPECT_TRUE(accepted([](Args a) { return relu(a[0]); }, normals({5000})));
}

TEST(Gradcheck, FollowsTheScaleOfTheInputAndOfTheFunction) {
  EXPECT_TRUE(accepted([](Args a) { return 1 / a[0]; }, normals({32, 32})));
  EXPECT_TRUE(accepted([](Args a) { return log(a[0]); },
                       [] { return std::vector{exp(20 * normal({50}, {DType::float64}))}; }));
  EXPECT_TRUE(accepted([](Args a) { return sin(1e4 * a[0]); }, normals({50})));
  EXPECT_TRUE(accepted([](Args a) { return softmax(a[0]); }, normals({4, 9}, 30)));
  for (const double scale : {0.0, 1e-12, 1e-4, 10.0}) {
    EXPECT_TRUE(accepted([](Args a) { return exp(a[0]); }, normals({3, 5}, scale)));
  }
  for (const double scale : {1e-12, 1e12}) {
    EXPECT_TRUE(accepted(square_times(1), normals({3, 5}, scale)));
    EXPECT_TRUE(rejected(square_times(0), normals({3, 5}, scale), "zeros"));
  }
  const auto offset = [] { return std::vector{1e6 + normal({3, 5}, {DType::float64})}; };
  EXPECT_TRUE(accepted([](Args a) { return normalize(a[0] - mean(a[0], 1)); }, offset));
}

TEST(Gradcheck, PassesConfidentLosses) {
  const Tensor second = from_values({1, 3}, {0, 1, 0}, {DType::float64});
  for (const double margin : {10, 15, 20}) {
    EXPECT_TRUE(accepted([&](Args a) { return cross_entropy(a[0], second); },
                         [&] {
                           return std::vector{normal({1, 3}, second.options()) + margin * second};
                         }));
  }
  const Unary softplus = [](const Tensor& x) {
    return binary_cross_entropy(x, ones(x.shape(), x.options()));
  };
  EXPECT_TRUE(
      accepted(op_with(softplus, [](const Tensor& x) { return sigmoid(x) - 1; }), normals({100}, 20)));
}

TEST(Gradcheck, PassesAForwardPassThatAddsTinyNumbersTo1) {
  const auto tanh = [](const Tensor& x) { return 2 * sigmoid(2 * x) - 1; };
  const auto gelu = [&](Args a) { return 0.5 * a[0] * (1 + tanh(0.8 * (a[0] + 0.04 * a[0] * a[0] * a[0]))); };
  EXPECT_TRUE(accepted(gelu, normals({8, 16}, 3)));
  EXPECT_TRUE(accepted([&](Args a) { return a[0] * tanh(log(1 + exp(a[0]))); }, normals({8, 16}, 10)));
  EXPECT_TRUE(accepted([](Args a) { return log(1 + exp(a[0])); }, normals({8, 16}, 30)));
  const Unary smallest_wrong = [](const Tensor& x) {
    return edited(1e-20 + 0 * x, [](Values& slopes) { slopes[2] *= 2; });
  };
  EXPECT_TRUE(rejected(op_with([](const Tensor& x) { return 1e-20 * x; }, smallest_wrong), normals({5}),
                       "element [2]"));
}

TEST(Gradcheck, NamesAKinkNoGradAndFloat32) {
  const Inputs with_zero = [] { return std::vector{concat({normal({9}), zeros({1})}, 0)}; };
  EXPECT_TRUE(rejected([](Args a) { return relu(a[0]); }, with_zero, "kink"));
  EXPECT_TRUE(rejected([](Args a) { return sqrt(a[0] * a[0] * a[0]); }, normals({3}, 0), "NaN"));

  const auto cut = [](const Tensor& x) {
    const NoGrad no_grad;
    return x * x;
  };
  EXPECT_TRUE(rejected([&](Args a) { return cut(a[0]); }, normals({5}), "A NoGrad inside f"));
  EXPECT_TRUE(rejected([&](Args a) { return a[0] + cut(a[0]); }, normals({5}), "A NoGrad inside f"));
  {
    const NoGrad no_grad;
    EXPECT_TRUE(rejected(square_times(1), normals({5}), "under NoGrad"));
  }

  const Tensor single = normal({20});
  const Unary rounded_exp = [](const Tensor& x) { return exp(x.to(DType::float32)).to(DType::float64); };
  EXPECT_TRUE(rejected([](Args a) { return a[0].to(DType::float32); }, normals({20}), "float32"));
  EXPECT_TRUE(rejected([&](Args a) { return rounded_exp(a[0]); }, normals({20}), "float32"));
  EXPECT_TRUE(rejected([&](Args a) { return a[0] * single; }, normals({20}), "float32"));
  EXPECT_TRUE(rejected(op_with(rounded_exp, exp), normals({20}), "float32"));
}

TEST(Gradcheck, ChecksAModulesParametersAndLeavesItAsItWas) {
  EncoderLayer layer({.width = 4, .heads = 2, .ffn_width = 6, .dropout = 0.1});
  const void* weight = layer.linear1.weight.address();
  layer.set_recompute(true);
  EXPECT_TRUE(
      passes(gradcheck(layer, [&](Args a) { return maybe_recompute(layer, a[0]); }, {normal({2, 3, 4})})));
  const auto spoilt = [&](Args a) { return layer(a[0]) + square_times(2)({layer.norm1.weight}); };
  EXPECT_TRUE(contains(gradcheck(layer, spoilt, {normal({2, 3, 4})}).message, "of norm1.weight"));
  Linear exact(4, 2);
  exact.to(DType::float64);
  const auto of_a_copy = [exact](Args a) { return exact(a[0]); };
  EXPECT_TRUE(contains(gradcheck(exact, of_a_copy, {normal({4})}).message, "by reference"));
  EXPECT_EQ(layer.linear1.weight.address(), weight);
  EXPECT_FALSE(grad(layer.linear1.weight).defined());
}

TEST(Gradcheck, LeavesTheCallersTapeAlone) {
  const Tensor weight = parameter(normal({3}, {DType::float64})), doubled = 2 * weight;
  EXPECT_TRUE(accepted([&](Args a) { return a[0] * doubled; }, normals({3})));
  backward(sum(doubled));
  EXPECT_EQ(grad(weight).values(), Values(3, 2));
}

TEST(Gradcheck, PassesInt64InputsThroughAndKeepsTheOthersNumbers) {
  const std::vector inputs = {from_values({3}, {2, 0, 2}, {DType::int64}), normal({4, 3})};
  EXPECT_TRUE(passes(gradcheck([](Args a) { return gather(a[1], a[0]); }, inputs)));
  const CheckResult wrong = gradcheck([](Args a) { return gather(a[1] * a[1].detach(), a[0]); }, inputs);
  EXPECT_TRUE(contains(text(wrong), "FAILED"));
  EXPECT_TRUE(contains(wrong.message, "of input 1"));
  EXPECT_FALSE(gradcheck([](Args a) { return a[0].to(DType::float64); }, {inputs[0]}));
}

}  // namespace
}  // namespace fg
