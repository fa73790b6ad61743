#include <numeric>
#include <set>
#include <thread>

#include "engine/kernels.h"
#include "engine/storage.h"
#include "tests/support.h"

namespace fg {
namespace {

Tensor counting(const Shape& shape, Options options = {}) {
  Values values(shape.numel());
  std::iota(values.begin(), values.end(), 0);
  return from_values(shape, values, options);
}

TEST(Shape, Broadcasts) {
  EXPECT_EQ(broadcast_shapes("op", {3, 1, 5}, {4, 1}), (Shape{3, 4, 5}));
  EXPECT_EQ(broadcast_shapes("op", {}, {0, 2}), (Shape{0, 2}));
  const std::string message = error_of<ShapeError>([] { ones({2, 3}) + ones({4}); });
  EXPECT_TRUE(contains(message, "[2, 3]"));
  EXPECT_TRUE(contains(message, "[4]"));
}

TEST(Shape, RefusesTheImpossible) {
  EXPECT_THROW(zeros({-1}), ShapeError);
  EXPECT_THROW(zeros({1LL << 40, 1LL << 40}), ShapeError);
  EXPECT_THROW(zeros({1, 1, 1, 1, 1, 1, 1, 1, 1}), ShapeError);
  EXPECT_THROW(zeros({2}).size(1), ShapeError);
  EXPECT_THROW(reshape(zeros({6}), {4, -1}), ShapeError);
  EXPECT_THROW(slice(zeros({6}), 0, 4, 3), ShapeError);
  EXPECT_THROW(from_values({2}, {1, 2, 3}), ShapeError);
}

TEST(Tensor, ViewsShareTheirElements) {
  const Tensor x = counting({2, 3});
  const Tensor column = slice(transpose(x, 0, 1), 0, 1, 1);
  EXPECT_EQ(column.values(), (Values{1, 4}));
  kernels::fill(column, 9);
  EXPECT_EQ(x.values(), (Values{0, 9, 2, 3, 9, 5}));
  EXPECT_EQ(expand(x, {4, 2, 3}).storage(), x.storage());
  EXPECT_EQ(reshape(x, {3, 2}).storage(), x.storage());
}

// A tensor as a list of values, with views worked out by index arithmetic alone.
struct PlainTensor {
  Shape shape;
  Values values;

  PlainTensor rearranged(const Shape& to, const std::function<void(Shape&)>& to_source) const {
    PlainTensor result{to, {}};
    for (int64_t i = 0; i < to.numel(); ++i) {
      Shape index = to;
      for (int axis = 0; axis < to.rank(); ++axis) index[axis] = i / contiguous_strides(to)[axis] % to[axis];
      to_source(index);
      result.values.push_back(values[std::inner_product(index.begin(), index.end(),
                                                        contiguous_strides(shape).begin(), int64_t{0})]);
    }
    return result;
  }
};

void apply_random_view(Dice& dice, Tensor& x, PlainTensor& model) {
  const int a = static_cast<int>(dice(0, x.rank() - 1)), b = static_cast<int>(dice(0, x.rank() - 1));
  const int64_t kind = dice(0, 3), size = x.size(a), start = dice(0, size / 2);
  if (kind == 0) {
    x = transpose(x, a, b);
    model = model.rearranged(x.shape(), [&](Shape& index) { std::swap(index[a], index[b]); });
  } else if (kind == 1) {
    x = slice(x, a, start, dice(1, size - start));
    model = model.rearranged(x.shape(), [&](Shape& index) { index[a] += start; });
  } else if (kind == 2 && size == 1) {
    x = expand(x, x.shape().with(a, 3));
    model = model.rearranged(x.shape(), [&](Shape& index) { index[a] = 0; });
  } else {
    x = reshape(x, dice(0, 1) ? Shape{size, 1, -1} : Shape{-1, size});
    model.shape = x.shape();
  }
}

TEST(Tensor, RandomChainsOfViewsMatchIndexArithmetic) {
  Dice dice;
  for (const Device device : available_devices()) {
    for (int trial = 0; trial < 100; ++trial) {
      Tensor x = counting({dice(1, 4), dice(1, 5), dice(1, 3), dice(1, 6)}, {.device = device});
      PlainTensor model{x.shape(), x.values()};
      for (int step = 0; step < 5; ++step) apply_random_view(dice, x, model);
      ASSERT_EQ(x.values(), model.values) << device << ", trial " << trial;
      ASSERT_EQ(sum(x + x).item(), 2 * std::accumulate(model.values.begin(), model.values.end(), 0.0));
    }
  }
}

TEST(Tensor, EmptyTensorsWorkOnEveryDevice) {
  for (const Device device : available_devices()) {
    const Options on{.device = device};
    const Tensor x = parameter(zeros({0, 3, 4}, on)), w = parameter(ones({4}, on));
    const Tensor y = attention(x, layer_norm(x, w, w), softmax(dropout(gelu(x), 0.5)), {.heads = 2});
    const Tensor loss = sum(cross_entropy(linear(y, expand(w, {4, 4})), x.detach()));
    backward(loss);
    EXPECT_EQ(loss.item(), 0);
    EXPECT_EQ(grad(w).values(), Values(4, 0));
    EXPECT_EQ(matmul(zeros({2, 0}, on), zeros({0, 2}, on)).values(), Values(4, 0));
  }
}

TEST(Tensor, OpsRefuseMixedTypesAndDevices) {
  EXPECT_TRUE(contains(error_of<Error>([] { ones({2}) + ones({2}, {DType::float64}); }), "float64"));
  EXPECT_TRUE(contains(error_of<Error>([] { ones({2}) + ones({2}, {.device = Device::emu}); }), "emu"));
  EXPECT_THROW(relu(Tensor()), Error);
}

TEST(Storage, RecyclesBlocks) {
  zeros({1000});
  const MemoryStats before = memory_stats(Device::cpu);
  zeros({999});
  EXPECT_EQ(memory_stats(Device::cpu).system_allocations, before.system_allocations);
  EXPECT_THROW(zeros({1 << 22, 1 << 22}), Error);  // only after it has given every cached block back
  EXPECT_EQ(memory_stats(Device::cpu).held_bytes, before.used_bytes);
}

TEST(Storage, RefusesMoreThanTheMachineHas) {
  EXPECT_TRUE(contains(error_of<Error>([] { zeros({1 << 22, 1 << 22}); }), "out of memory"));
}

// The known answers of Philox 4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).
TEST(Random, PhiloxGivesThePublishedWords) {
  const auto words = [](RandomWords drawn) { return std::vector<uint32_t>(drawn.word, drawn.word + 4); };
  EXPECT_EQ(words(philox(0, 0, 0, 0, 0)),
            (std::vector<uint32_t>{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(words(philox(0x299f31d0a4093822, 0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344)),
            (std::vector<uint32_t>{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST(Random, HasTheRightMoments) {
  const Tensor u = uniform({100, 1000}, 2, 4), z = normal({100, 1000}),
               kept = dropout(ones({100, 1000}), 0.25);
  EXPECT_NEAR(mean(u).item(), 3, 0.01);
  EXPECT_NEAR(mean((u - 3) * (u - 3)).item(), 1.0 / 3, 0.01);
  EXPECT_NEAR(mean(z).item(), 0, 0.02);
  EXPECT_NEAR(mean(z * z).item(), 1, 0.03);
  EXPECT_NEAR(mean(kept).item(), 1, 0.01);
  EXPECT_NEAR(mean(kept * kept).item(), 4.0 / 3, 0.02);
}

TEST(Random, DropoutIsTheSameOnEveryDeviceAndInEverySplit) {
  const auto mask = [](int64_t first, int64_t samples, Device device, int64_t batch = 3) {
    const RandomScope scope(5, batch, first);
    return dropout(ones({samples, 7, 111}, {.device = device}), 0.5).to(Device::cpu);
  };
  const Values whole = mask(0, 5, Device::cpu).values();
  for (const Device device : available_devices()) {
    EXPECT_EQ(concat({mask(0, 2, device), mask(2, 3, device)}, 0).values(), whole);
  }
  EXPECT_NE(mask(0, 5, Device::cpu, /*batch=*/4).values(), whole);
}

TEST(Random, ThreadsFollowTheSeedWithNumbersOfTheirOwn) {
  const auto draws = [](uint64_t seed) {
    manual_seed(seed);
    Values drawn;
    const auto draw = [&] { drawn.push_back(normal({1}).item()); };
    for (int thread = 0; thread < 2; ++thread) std::thread(draw).join();
    draw();
    return drawn;
  };
  const Values first = draws(5), other = draws(6);
  EXPECT_EQ(first, draws(5));
  std::set all(first.begin(), first.end());
  all.insert(other.begin(), other.end());
  EXPECT_EQ(all.size(), 6U);
  manual_seed(5);
  EXPECT_EQ(normal({1}).item(), first[2]);
}

TEST(Random, AnEpochsOrderFollowsFromTheSeedAndTheEpoch) {
  const std::vector<int64_t> order = shuffled_order(100, 1, 2);
  EXPECT_EQ(std::set(order.begin(), order.end()).size(), 100U);
  EXPECT_EQ(order, shuffled_order(100, 1, 2));
  EXPECT_NE(order, shuffled_order(100, 1, 3));
  EXPECT_NE(order, shuffled_order(100, 2, 2));
}

}  // namespace
}  // namespace fg
