// Convolution, pooling and BatchNorm. tests/oracle/conv.py writes the golden.
#include "layers/conv.h"

#include <cmath>

#include "data/safetensors.h"
#include "engine/cpu/isa.h"
#include "tests/support.h"

namespace fg {
namespace {

class Images : public testing::TestWithParam<Device> {
 protected:
  void TearDown() override { set_gpu_gemm(GpuGemm::cublas); }
  static Options here() { return {.device = GetParam()}; }
};

TensorFunction convolution(ConvOptions options) {
  return [=](Args a) {
    return (a[0].rank() == 3 ? conv1d : conv2d)(a[0], a[1], a.size() > 2 ? a[2] : Tensor(), options);
  };
}

TEST_P(Images, ValuesAndGradientsArePyTorchs) {
  const auto normalisation = [](bool training) {
    return [=](Args a) {
      return batch_norm(a[0], a[1], a[2], ones({4}, here()), full({4}, 2, here()), {training});
    };
  };
  const std::map<std::string, TensorFunction> cases = {
      {"conv1d", convolution({2, 3, 2, 2})},
      {"conv2d", convolution({2, 1})},
      {"grouped", convolution({1, 2, 2, 2})},
      {"depthwise", convolution({2, 1, 1, 5})},
      {"max_pool2d", [](Args a) { return max_pool2d(a[0], 3, 2, 1); }},
      {"max_pool2d_ties", [](Args a) { return max_pool2d(a[0], 3, 1, 1); }},
      {"avg_pool2d", [](Args a) { return avg_pool2d(a[0], 3, 2, 1); }},
      {"batch_norm", normalisation(true)},
      {"batch_norm_eval", normalisation(false)},
  };
  const Safetensors file = read_safetensors("tests/golden/conv-ops.safetensors");
  for (const auto& [name, op] : cases) {
    const TensorMap golden = file.group(name + '/');
    std::vector<Tensor> inputs;
    while (golden.contains(text('x', inputs.size()))) {
      inputs.push_back(parameter(golden.at(text('x', inputs.size())).to(here())));
    }
    const Tensor y = op(inputs);
    EXPECT_TRUE(passes(compare(y, golden.at("y"), 1e-5))) << name;
    backward(sum(y * golden.at("dy").to(here())));
    for (size_t i = 0; i < inputs.size(); ++i) {
      EXPECT_TRUE(passes(compare(grad(inputs[i]), golden.at(text("dx", i)), 1e-5))) << name << ' ' << i;
    }
  }
}

TEST_P(Images, AnyConvolutionMatchesTheReference) {
  Dice dice;
  const RandomScope scope(test_seed());
  for (int trial = 0; trial < 40; ++trial) {
    set_gpu_gemm(trial % 2 == 0 ? GpuGemm::own : GpuGemm::cublas);
    const ConvOptions options{dice(1, 3), dice(0, 3), dice(1, 2), dice(1, 3)};
    const int64_t most = std::array{1, 3, 12}[dice(0, 2)];  // channels to a group: depthwise, narrow or tiled
    Shape x{dice(1, 3), options.groups * dice(1, most)};
    Shape w{options.groups * dice(1, most), x[1] / options.groups};
    for (int64_t axes = dice(1, 2); axes > 0; --axes) {
      w.push_back(dice(1, 3));
      x.push_back(std::max<int64_t>((w[w.rank() - 1] - 1) * options.dilation + 1 - 2 * options.padding, 1) +
                  dice(0, 5));
    }
    const auto strided = [&](Args a) {
      return convolution(options)({transpose(a[0], 1, -1), transpose(a[1], 0, 1), a[2]});
    };
    const Shape x_swapped = x.with(1, x[x.rank() - 1]).with(-1, x[1]),
                w_swapped = w.with(0, w[1]).with(1, w[0]);
    const CheckResult result =
        dice(0, 1) == 0
            ? matches_reference(convolution(options), {normal(x), normal(w), normal({w[0]})}, here())
            : matches_reference(strided, {normal(x_swapped), normal(w_swapped), normal({w[0]})}, here());
    EXPECT_TRUE(passes(result)) << x << w << " in trial " << trial;
  }
}

TEST_P(Images, AnyPoolingMatchesTheReference) {
  Dice dice;
  const RandomScope scope(test_seed());
  for (int trial = 0; trial < 20; ++trial) {
    const int64_t size = dice(1, 4), stride = dice(1, 5), padding = dice(0, size / 2);
    const Tensor x = normal({dice(1, 2), dice(1, 19), size + dice(0, 5), size + dice(0, 5)});
    const auto pool = trial % 2 == 0 ? max_pool2d : avg_pool2d;
    EXPECT_TRUE(
        passes(matches_reference([&](Args a) { return pool(a[0], size, stride, padding); }, {x}, here())))
        << x.shape() << " in trial " << trial;
  }
}

TEST_P(Images, SumsOfManyPixelsAreMadeInParts) {
  const auto f = [](Args a) {
    const Tensor one = ones({9}, a[0].options());
    return batch_norm(conv2d(a[0], a[1], {}, {.groups = 3}), one, one, cloned(one), cloned(one));
  };
  EXPECT_TRUE(passes(matches_reference(f, {normal({2, 3, 19, 18}), normal({9, 1, 2, 2})}, here())));
}

TEST_P(Images, AMaximumKeepsNanAndMinusInfinity) {
  const Tensor x = parameter(
      from_values({1, 1, 2, 4}, {-INFINITY, -INFINITY, 1, NAN, -INFINITY, -INFINITY, 5, 2}, here()));
  const Tensor y = max_pool2d(x, 2, 2);
  EXPECT_EQ(y.values()[0], -INFINITY);
  EXPECT_TRUE(std::isnan(y.values()[1]));
  backward(sum(y));
  EXPECT_TRUE(near(grad(x), {1, 0, 0, 1, 0, 0, 0, 0}));
}

TEST_P(Images, AnEmptyBatchGivesAnEmptyResult) {
  Conv2d conv(3, 4, 3);
  BatchNorm norm(4);
  conv.to(here());
  norm.to(here());
  const Tensor y = max_pool2d(norm(conv(parameter(zeros({0, 3, 8, 6}, here())))), 2, 2);
  EXPECT_EQ(y.shape(), (Shape{0, 4, 3, 2}));
  backward(sum(y));
  EXPECT_EQ(sum(abs(grad(conv.weight))).item() + sum(abs(grad(norm.weight))).item(), 0);
  EXPECT_TRUE(near(norm.running_var, {1, 1, 1, 1}));
}

TEST_P(Images, BatchNormKeepsRunningStatistics) {
  BatchNorm norm(2);
  norm.to(here());
  const Tensor x = from_values({3, 2}, {1, 1000, 2, 1002, 6, 1004}, here());
  norm(x);
  EXPECT_TRUE(near(norm.running_mean, {0.3, 100.2}));
  EXPECT_TRUE(near(norm.running_var, {0.9 + 0.7, 0.9 + 0.4}));  // the variances over n - 1 are 7 and 4
  norm.set_training(false);
  EXPECT_TRUE(near(norm(slice(x, 0, 0, 1)), {0.7 / std::sqrt(1.6 + 1e-5), 899.8 / std::sqrt(1.3 + 1e-5)}));
  EXPECT_TRUE(near(norm.running_mean, {0.3, 100.2}));
  EXPECT_EQ(norm.parameters().size(), 2);
  EXPECT_EQ(norm.state().size(), 4);
}

INSTANTIATE_TEST_SUITE_P(Devices, Images, testing::ValuesIn(available_devices()),
                         testing::PrintToStringParamName());

TEST(Conv, WinogradMatchesTheReferenceOnEveryInstructionSet) {
  Dice dice;
  const RandomScope scope(test_seed());
  for (const cpu::Isa isa : cpu::supported_isas()) {
    cpu::force_isa(cpu::name_of(isa));
    for (int64_t padding = 0; padding < 4; ++padding) {
      const int64_t channels = dice(32, 70), side = 9 - 2 * padding;
      const Tensor x = normal({2, channels, side + dice(0, 3), side + dice(0, 3)});
      EXPECT_TRUE(passes(
          matches_reference(convolution({1, padding}), {x, normal({dice(32, 70), channels, 3, 3})}, {})))
          << x.shape();
    }
  }
}

// These are large enough to be made in several pieces, which end within an image.
TEST(Conv, NeitherPiecesNorThreadsChangeTheResult) {
  const int threads = num_threads();
  for (const ConvOptions options : {ConvOptions{1, 1}, ConvOptions{1, 1, 2}, ConvOptions{1, 1, 1, 2}}) {
    const Tensor x = parameter(normal({3, 32, 53, 50})),
                 w = parameter(normal({32, 32 / options.groups, 3, 3}));
    const auto run = [&](int count, int64_t images_at_once) {
      set_num_threads(count);
      zero_grad(x);
      zero_grad(w);
      std::vector<Tensor> ys;
      for (int64_t first = 0; first < 3; first += images_at_once) {
        ys.push_back(conv2d(slice(x, 0, first, images_at_once), w, {}, options));
      }
      const Tensor y = concat(ys, 0);
      backward(sum(y * y));
      return Grads{y, grad(x), grad(w)};
    };
    const Grads whole = run(1, 3), threaded = run(3, 3), singly = run(1, 1);
    EXPECT_TRUE(passes(compare(singly[0], whole[0], 0)));
    for (int i = 0; i < 3; ++i) {
      EXPECT_TRUE(passes(compare(threaded[i], whole[i], 0)));
      EXPECT_TRUE(passes(compare(singly[i], whole[i], 1e-5)));
    }
  }
  set_num_threads(threads);
}

TEST(Conv, Bfloat16RoundsAlikeOnEveryDevice) {
  set_precision(Precision::bf16);
  for (const int64_t groups : {1, 2, 10}) {
    const Tensor x = normal({2, 10, 4, 5}), w = normal({10, 10 / groups, 3, 3}), dy = normal(x.shape());
    const auto run = [&](Device device) {
      const Tensor input = parameter(x.to(device)), weight = parameter(w.to(device));
      const Tensor y = conv2d(input, weight, {}, {.padding = 1, .groups = groups});
      backward(sum(y * dy.to(device)));
      return Grads{y, grad(input), grad(weight)};
    };
    const Grads expected = run(Device::reference);
    for (const Device device : available_devices()) {
      const Grads ours = run(device);
      for (int i = 0; i < 3; ++i) {
        EXPECT_TRUE(passes(compare(ours[i], expected[i], 2e-5))) << device << ' ' << i;
      }
    }
  }
  set_precision(Precision::fp32);
}

TEST(Conv, KeptWeightsFollowAChange) {
  for (const int64_t size : {1, 2, 3}) {
    Conv2d layer(32, 32, size);
    const Conv2d other(32, 32, size);
    const Tensor x = normal({1, 32, 9, 9}), before = layer(x), after = other(x);
    const NoGrad no_grad;
    for (int i = 0; i < 2; ++i) EXPECT_TRUE(passes(compare(layer(x), before, 0)));
    layer.load(other.state());
    EXPECT_TRUE(passes(compare(layer(x), after, 0)));
  }
}

TEST(Conv, TheLayoutPassesThroughElementwiseOps) {
  const Tensor y = Conv2d(3, 4, 2)(normal({2, 3, 4, 6})), packed = y.contiguous(), gain = normal({4, 1, 1});
  const Tensor z = gain * relu(y) + packed;
  EXPECT_EQ(z.strides(), (Shape{60, 1, 20, 4}));
  EXPECT_TRUE(packed.is_contiguous());
  EXPECT_EQ(z.values(), (gain * relu(packed) + packed).values());
}

TEST(Conv, ALayerStartsAsPyTorchs) {
  const Conv2d layer(12, 50, 3, {.groups = 2});
  EXPECT_EQ(layer.weight.shape(), (Shape{50, 6, 3, 3}));
  const Values sizes = abs(layer.weight).values();
  EXPECT_NEAR(*std::max_element(sizes.begin(), sizes.end()) * std::sqrt(54), 0.99, 0.01);
  EXPECT_EQ(Conv1d(2, 3, 5, {}, /*bias=*/false).state().size(), 1);
}

TEST(Conv, RecomputingMovesTheStatisticsOnce) {
  const BatchNorm norm(1);
  backward(
      sum(recompute([&](Args a) { return norm(a[0]); }, {from_values({2, 1}, {1, 3})}, norm.parameters())));
  EXPECT_TRUE(near(norm.running_mean, {0.2}));
}

TEST(Conv, MistakesAreNamedInTheCallersTerms) {
  const Tensor x = zeros({2, 3, 5, 5}), w = zeros({4, 3, 3, 3});
  const std::pair<std::function<void()>, const char*> mistakes[] = {
      {[&] {
         conv2d(zeros({2, 5, 5, 3}), w);
       },
       "seems to have them last"},
      {[&] {
         conv2d(zeros({3, 5, 5}), w);
       },
       "Make one sample a batch"},
      {[&] { conv1d(x, w); }, "conv1d: the input [2, 3, 5, 5] and the weight [4, 3, 3, 3] must be [N, C, L]"},
      {[&] { conv2d(x, w, zeros({3})); }, "needs a bias of [4]"},
      {[&] { conv2d(x, w, {}, {.stride = 0}); }, "the stride 0"},
      {[&] { conv2d(x, w, {}, {.padding = -1}); }, "the padding -1"},
      {[&] { conv2d(x, w, {}, {.dilation = 3}); }, "spans 7 does not fit in axis 2"},
      {[&] { conv2d(x, w, {}, {.groups = 3}); }, "4 filters cannot be shared among 3 groups"},
      {[&] { conv2d(x, w, {}, {.groups = 2}); }, "in 2 groups expects 6"},
      {[&] { conv2d(x, w.to(DType::float64)); }, "conv2d: one input is float32"},
      {[&] { max_pool2d(x, 2, 2, 2); }, "max_pool2d: the padding is 2"},
      {[&] { avg_pool2d(x, 6, 1); }, "avg_pool2d: a patch that spans 6"},
      {[&] { Conv2d(3, 4, 3, {.groups = 2}); }, "the groups must divide"},
      {[&] { Conv1d(3, 4, 3, {.stride = 0}); }, "Conv1d: "},
      {[&] { BatchNorm{4}(x); }, "need [N, 4, ...]"},
      {[&] {
         BatchNorm{3}(zeros({1, 3, 1}));
       },
       "set_training(false)"},
  };
  for (const auto& [mistake, message] : mistakes) EXPECT_TRUE(contains(error_of<Error>(mistake), message));
}

}  // namespace
}  // namespace fg
