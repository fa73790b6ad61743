#include <cmath>

#include "engine/profile.h"
#include "layers/transformer.h"
#include "tests/support.h"

namespace fg {
namespace {

TEST(Module, NamesItsTensorsAsPyTorchDoes) {
  const Decoder decoder({.width = 4, .heads = 2, .ffn_width = 6}, 2, true);
  const TensorMap state = decoder.state();
  EXPECT_EQ(state.size(), 2 * 18 + 2U);
  EXPECT_EQ(state.at("layers.1.multihead_attn.in_proj_weight").shape(), (Shape{12, 4}));
  EXPECT_EQ(state.at("layers.0.linear2.weight").shape(), (Shape{4, 6}));
  EXPECT_TRUE(SinusoidalPositions(3, 4).parameters().empty());
}

TEST(Module, LayersOfAStackStartEqualAndTrainApart) {
  const Encoder encoder({.width = 4, .heads = 2, .ffn_width = 6}, 2, false);
  const Tensor &first = encoder.layers[0].linear1.weight, &second = encoder.layers[1].linear1.weight;
  EXPECT_EQ(first.values(), second.values());
  backward(sum(encoder(normal({1, 3, 4})) * normal({1, 3, 4})));
  EXPECT_NE(grad(first).values(), grad(second).values());
}

TEST(Module, LoadsAllOrNothing) {
  Linear layer(2, 3);
  const Values before = layer.bias.values();
  EXPECT_TRUE(contains(error_of([&] { layer.load({{"bias", ones({3})}}); }), "weight is missing"));
  EXPECT_TRUE(contains(error_of([&] {
                         layer.load({{"bias", ones({3})}, {"weight", ones({2, 3})}});
                       }),
                       "[2, 3]"));
  EXPECT_EQ(layer.bias.values(), before);
  layer.load({{"bias", ones({3})}, {"weight", ones({3, 2})}});
  EXPECT_EQ(layer(ones({2})).values(), (Values{3, 3, 3}));
}

struct Tied : Module {
  void list(Members& members) override {
    members.add("in", in);
    members.add("out", out);
  }
  Tensor in = parameter(ones({2})), out = in;
};

TEST(Module, AWeightWithTwoNamesStaysOneParameter) {
  Tied original;
  original.to(DType::float64);
  Tied tied = cloned(original);
  EXPECT_EQ(tied.num_parameters(), 2);
  EXPECT_EQ(tied.state().size(), 2U);
  backward(sum(tied.in + 2 * tied.out));
  EXPECT_EQ(grad(tied.in).values(), (Values{3, 3}));
  EXPECT_FALSE(grad(original.in).defined());
  tied.freeze();
  tied.to(Device::emu);
  EXPECT_EQ(tied.in.address(), tied.out.address());
}

TEST(Module, RefusesWhatWouldCutATie) {
  Tied tied;
  EXPECT_TRUE(contains(error_of([&] { tied.load({{"in", ones({2})}, {"out", zeros({2})}}); }), "one weight"));
  tied.out = 2 * tied.in;
  EXPECT_TRUE(contains(error_of<Error>([&] { tied.to(DType::float64); }), "out is computed"));
}

TEST(Layers, RefuseArgumentsThatTheyCannotHonour) {
  EXPECT_THROW(Linear(2, 2, {.deviation = -1}), Error);
  EXPECT_THROW(LayerNorm(2, -1)(ones({2})), Error);
  EXPECT_THROW(SinusoidalPositions(5, 4)(ones({4, 4})), ShapeError);
  EXPECT_THROW(SinusoidalPositions(5, 4)(ones({1, 4, 1})), ShapeError);
}

TEST(Module, ToChangesOnlyWhatItNames) {
  Linear layer(2, 1);
  backward(sum(layer(ones({2}))));
  layer.to({.dtype = DType::float64});
  layer.to({.device = Device::emu});
  EXPECT_EQ(layer.options(), (Options{DType::float64, Device::emu}));
  EXPECT_EQ(grad(layer.weight).values(), (Values{1, 1}));
}

// The second call has so few queries that it would skip the memory's projection.
TEST(Layers, CausalAttentionDoesNotSeeTheFuture) {
  MultiHeadAttention layer(48, 3);
  layer.options.causal = true;
  const Tensor x = normal({2, 11, 48}), past = slice(x, 1, 0, 2);
  EXPECT_TRUE(passes(compare(slice(layer(x), 1, 0, 2), layer(past), 1e-5)));
  EXPECT_TRUE(passes(compare(layer(past, x), layer(past), 1e-5)));
}

TEST(Module, DropoutActsOnlyInTraining) {
  DecoderLayer layer({.width = 4, .heads = 2, .ffn_width = 6, .dropout = 0.5});
  const Tensor x = normal({2, 3, 4});
  EXPECT_NE(layer(x, x).values(), layer(x, x).values());
  layer.set_training(false);
  EXPECT_EQ(layer(x, x).values(), layer(x, x).values());
}

TEST(Layers, StartWithinPyTorchsBounds) {
  const auto largest = [](const Tensor& x) {
    const Values sizes = abs(x).values();
    return *std::max_element(sizes.begin(), sizes.end());
  };
  const MultiHeadAttention attention(100, 4);
  EXPECT_NEAR(largest(Linear(400, 50).weight), 0.05, 1e-4);
  EXPECT_NEAR(largest(attention.in_weight), std::sqrt(6.0 / 400), 1e-4);
  EXPECT_EQ(largest(attention.in_bias) + largest(attention.out.bias), 0);
}

TEST(Layers, FewQueriesSkipTheMemorysProjectionAndGiveTheSame) {
  MultiHeadAttention layer(48, 3, /*dropout=*/0.3);
  layer.in_bias = parameter(normal({3 * 48}));
  const Tensor memory = normal({4, 11, 48});
  for (const int64_t batch : {1, 4}) {
    const Tensor x = normal({batch, 2, 48});
    const auto with_same_dropout = [&](Device device) {
      const RandomScope scope(5);
      layer.to(device);
      return layer(x.to(device), memory.to(device)).to(Device::cpu);
    };
    const Tensor expected = with_same_dropout(Device::reference);
    const Profile profile;
    EXPECT_LT(mean(abs(with_same_dropout(Device::cpu) - expected)).item(), 1e-6);
    EXPECT_FALSE(profile.costs().contains("attention"));
  }
}

TEST(Layers, PositionsAreSinesAndCosines) {
  EXPECT_TRUE(near(SinusoidalPositions(5, 4)(zeros({1, 2, 4})),
                   {0, 1, 0, 1, std::sin(1), std::cos(1), std::sin(0.01), std::cos(0.01)}));
}

}  // namespace
}  // namespace fg
