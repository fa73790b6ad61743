#include <cmath>

#include "autograd/inspect.h"
#include "engine/profile.h"
#include "layers/conv.h"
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

TEST(Module, LoadsATiedWeightFromEitherName) {
  Tied tied;
  tied.load({{"out", full({2}, 3)}, {"norm.num_batches_tracked", zeros({}, {DType::int64})}});
  EXPECT_EQ(tied.in.values(), (Values{3, 3}));
  EXPECT_EQ(tied.in.address(), tied.out.address());
  EXPECT_TRUE(contains(error_of([&] { tied.load({}); }), "in is missing"));
}

TEST(Module, IndicesAmongItsTensorsKeepTheirType) {
  Tied module;
  module.in = arange(2);
  module.to(Options{DType::float64, Device::emu});
  EXPECT_EQ(module.in.options(), (Options{DType::int64, Device::emu}));
  EXPECT_EQ(module.options().dtype, DType::float64);
}

TEST(Layers, ATiedEmbeddingAddsItsRowsToTheGradientThatIsThere) {
  const Embedding words(3, 2);
  const Tensor indices = from_values({3}, {2, 0, 2}, {DType::int64});
  const Tensor rows = words(indices);
  backward(sum(rows) + sum(linear(ones({2}), words.weight)));
  const Tensor first = grad(words.weight);
  EXPECT_EQ(first.values(), (Values{2, 2, 1, 1, 3, 3}));
  backward(sum(words(indices)));
  EXPECT_EQ(grad(words.weight).values(), (Values{3, 3, 1, 1, 5, 5}));
  EXPECT_EQ(first.values(), (Values{2, 2, 1, 1, 3, 3}));  // a gradient that someone holds stays as it was
}

// The expected values are those of torch.nn.GRU.
TEST(Layers, AGruGivesPyTorchsStatesAndGradient) {
  const auto angles = [](const Shape& shape) {
    return reshape(arange(shape.numel()).to(DType::float32), shape);
  };
  Gru gru(2, 2);
  gru.load({{"weight_ih_l0", sin(angles({6, 2}))},
            {"weight_hh_l0", sin(angles({6, 2}) + 10)},
            {"bias_ih_l0", sin(angles({6}) + 20)},
            {"bias_hh_l0", sin(angles({6}) + 30)}});
  const Tensor x = cos(angles({1, 3, 2})), before = from_values({1, 2}, {0.5, -0.25});
  const Tensor states = gru(x, before);
  EXPECT_TRUE(near(states, {0.415098364, -0.511713135, 0.23752565, 0.106303607, -0.040476265, 0.014988127}));
  backward(sum(states));
  EXPECT_TRUE(near(grad(gru.bias_hh),
                   {0.058217243, -0.070938961, 0.645002888, -0.08488459, 1.105564282, 0.549149417}));

  EXPECT_TRUE(near(gru(slice(x, 1, 1, 2), slice(states, 1, 0, 1)), slice(states, 1, 1, 2).values()));
  EXPECT_EQ(gru(x).values(), gru(x, zeros({1, 2})).values());
  EXPECT_EQ(gru(zeros({1, 0, 2})).shape(), (Shape{1, 0, 2}));
}

TEST(Layers, ASequentialOwnsAndNumbersItsLayers) {
  Sequential model{Linear(2, 3), tanh, Dropout(0.5), Sequential(relu, Linear(3, 1))};
  EXPECT_TRUE(model.state().contains("0.weight") && model.state().contains("3.1.bias"));
  Sequential other = cloned(model);
  other.set_training(false);
  other.to(DType::float64);
  EXPECT_EQ(model.options().dtype, DType::float32);

  const Tensor x = normal({40, 2}, {DType::float64});
  const TensorMap w = other.state();
  const Tensor hidden = relu(tanh(linear(x, w.at("0.weight"), w.at("0.bias"))));
  EXPECT_EQ(other(x).values(), linear(hidden, w.at("3.1.weight"), w.at("3.1.bias")).values());
  model.set_recompute(true);
  EXPECT_TRUE(contains(draw_tape(model(ones({1, 2}))), "recompute"));
  EXPECT_TRUE(passes(gradcheck(model, [&](Args a) { return model(a[0]); }, {normal({5, 2})})));
}

// The queries are so few that, without the mask, they would skip the memory's projection.
TEST(Layers, AttentionHonoursItsMask) {
  MultiHeadAttention layer(48, 3);
  const Tensor x = normal({2, 2, 48}), memory = normal({2, 11, 48});
  const Tensor expected = layer(x, slice(memory, 1, 0, 7));
  layer.options.mask = concat({zeros({7}), full({4}, -INFINITY)}, 0);
  EXPECT_TRUE(passes(compare(layer(x, memory), expected, 1e-5)));
}

TEST(Layers, RefuseArgumentsThatTheyCannotHonour) {
  EXPECT_TRUE(contains(error_of<Error>([] { Dropout(1.5); }), "Dropout: the rate"));
  EXPECT_TRUE(
      contains(error_of<Error>([] { MultiHeadAttention(6, 4); }), "MultiHeadAttention: a width of 6"));
  EXPECT_TRUE(
      contains(error_of<Error>([] { MultiHeadAttention(6, 2, -1); }), "MultiHeadAttention: the rate"));
  EXPECT_TRUE(contains(error_of<Error>([] { Embedding(-1, 2); }), "Embedding: no size"));
  EXPECT_TRUE(contains(error_of<Error>([] { Embedding(3, 2)(ones({1})); }), "must be int64"));
  EXPECT_TRUE(contains(error_of<Error>([] { Embedding(3, 2)(arange(4)); }), "Embedding: the index 3"));
  EXPECT_TRUE(contains(error_of<Error>([] { Gru(3, 2)(ones({4, 3})); }), "Gru: the input"));
  EXPECT_TRUE(contains(error_of<Error>([] { Gru(3, 2)(ones({1, 4, 3}), ones({3})); }), "Gru: the state"));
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

TEST(Module, LoadsViewsOfItsOwnWeights) {
  Mlp model(2, 2, 2);
  TensorMap state = model.state();
  const Values turned = transpose(model.first.weight, 0, 1).values(),
               second_bias = model.second.bias.values();
  const Values first_bias = model.first.bias.values();
  state["0.weight"] = transpose(model.first.weight.detach(), 0, 1);
  std::swap(state["0.bias"], state["2.bias"]);
  model.load(state);
  EXPECT_EQ(model.first.weight.values(), turned);
  EXPECT_EQ(model.first.bias.values(), second_bias);
  EXPECT_EQ(model.second.bias.values(), first_bias);
}

TEST(Module, SequentialRefusesALayerThatItCannotList) {
  const Linear layer(2, 2);
  const auto residual = [layer](const Tensor& x) { return x + layer(x); };
  EXPECT_TRUE(contains(error_of<Error>([&] { Sequential{layer, residual}; }), "holds a layer"));
  const Sequential scaled{layer, [scale = ones({2})](const Tensor& x) { return x * scale; }};
  EXPECT_EQ(scaled.num_parameters(), 6);
  EXPECT_TRUE(contains(error_of<Error>([] { BatchNorm(3, 0.1, 2); }), "momentum"));
}

}  // namespace
}  // namespace fg
