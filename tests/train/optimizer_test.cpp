#include "train/optimizer.h"

#include "data/safetensors.h"
#include "layers/basic.h"
#include "tests/support.h"

namespace fg {
namespace {

// Adam's first step with a gradient moves a weight by lr, however late it comes.
TEST(Optimizer, AdamCountsStepsForEachParameterAndResumesSo) {
  const Tensor a = parameter(ones({1})), late = parameter(ones({1}));
  const std::vector<ParameterGroup> groups = {{{{"a", a}, {"late", late}}, 0.1}};
  Adam first(groups), resumed(groups);
  for (int i = 0; i < 100; ++i) {
    first.zero_grad();
    backward(a * a);
    first.step();
  }
  copy_state(first.state(), resumed.state());
  resumed.set_steps(100);
  for (const double expected : {0.9, 0.8}) {
    resumed.zero_grad();
    backward(3 * late);
    resumed.step();
    EXPECT_NEAR(late.item(), expected, 1e-6);
  }
}

TEST(Optimizer, ALoadedOneGoesOnWithTheSameBitsAndDropout) {
  const Scratch folder;
  const auto fresh = [] { return Sequential{Linear(3, 8), relu, Dropout(0.5), Linear(8, 1)}; };
  const auto train = [](const Sequential& model, Optimizer& optimizer) {
    for (int step = 0; step < 3; ++step) {
      optimizer.zero_grad();
      backward(sum(model(normal({4, 3}))));
      optimizer.step();
    }
  };
  const RandomScope scope(UINT64_MAX - 5, /*batch=*/7);
  const Sequential first = fresh();
  AdamW first_adam({{first.parameters(), 0.1, 0.1}});
  train(first, first_adam);
  write_safetensors(folder / "model", first.state());
  write_safetensors(folder / "adam", first_adam.state());
  train(first, first_adam);

  Sequential second = fresh();
  AdamW second_adam({{second.parameters(), 0.1, 0.1}});
  second.load(read_safetensors(folder / "model").group());
  second_adam.load(read_safetensors(folder / "adam").group());
  train(second, second_adam);
  for (const auto& [name, weight] : first.state()) {
    EXPECT_EQ(second.state().at(name).values(), weight.values()) << name;
  }
}

TEST(Optimizer, ClippingScalesAllGradientsAlikeAndATiedOneOnce) {
  for (const Device device : available_devices()) {
    const Tensor a = parameter(ones({1}, {.device = device})), b = parameter(ones({1})),
                 unused = parameter(ones({1}));
    const TensorMap all = {{"a", a}, {"a again", a}, {"b", b}, {"unused", unused}};
    EXPECT_EQ(clip_grad_norm(all, 1), 0);
    backward(3 * a.to(Device::cpu) - 4 * b);
    EXPECT_EQ(clip_grad_norm(all, 6), 5);
    EXPECT_EQ(clip_grad_norm(all, 1), 5);
    EXPECT_TRUE(near(grad(a), {0.6}) && near(grad(b), {-0.8}));
    EXPECT_THROW(clip_grad_norm(all, -1), Error);
  }
}

TEST(Optimizer, AnUpdateByHandThatLeavesTheTapeIsToldOfAssign) {
  for (const bool under_no_grad : {false, true}) {
    for (const bool with_other : {false, true}) {
      Tensor w = parameter(ones({1}));
      const Tensor other = with_other ? parameter(ones({1})) : ones({1});
      const std::string message = error_of<Error>([&] {
        for (int step = 0; step < 2; ++step) {
          backward(w * other);
          std::optional<NoGrad> no_grad;
          if (under_no_grad) no_grad.emplace();
          w = w - 0.1 * grad(w);
          zero_grad(w);
        }
      });
      EXPECT_TRUE(contains(message, "assign(w, "));
      EXPECT_FALSE(contains(message, "affine") || contains(message, "map")) << message;
    }
  }
}

TEST(Optimizer, StepsAWeightWithTwoNamesOnce) {
  const Tensor w = parameter(ones({1}));
  Sgd sgd({{{{"in", w}, {"out", w}}, 0.25}});
  backward(sum(w));
  sgd.step();
  EXPECT_EQ(w.item(), 0.75);
  const std::vector<ParameterGroup> two_rates = {{{{"in", w}}, 0.1}, {{{"out", w}}, 0.2}};
  EXPECT_TRUE(contains(error_of<Error>([&] { const Sgd refused(two_rates); }), "another group"));
}

TEST(Optimizer, RefusesAStepThatWouldNotTrainTheModel) {
  Mlp model(2, 3, 1);
  Sgd sgd({{model.parameters(), 0.1}});
  EXPECT_TRUE(contains(error_of<Error>([&] { sgd.step(); }), "no parameter has a gradient"));
  backward(sum(model(ones({2}))));
  model.second.to(DType::float64);
  backward(sum(model.second(model.first(ones({2})).to(DType::float64))));
  EXPECT_TRUE(contains(error_of<Error>([&] { sgd.step(); }), "to() has replaced 2.bias"));
}

TEST(Optimizer, RefusesWhatItCannotHonour) {
  const Tensor w = parameter(ones({1}));
  EXPECT_THROW(Sgd({{{{"w", 2 * w}}, 0.1}}), Error);
  EXPECT_THROW(Sgd({{{{"w", w}}, -0.1}}), Error);
  EXPECT_THROW(Adam({{{{"w", w}}, 0.1}}, {.beta2 = 1}), Error);
  backward(w);
  EXPECT_THROW(Sgd({{{{"w", w}}, 0.1}}).step(NAN), Error);
  EXPECT_THROW(step_decay(0), Error);
  EXPECT_THROW(warmup_cosine(2, 10, 0), Error);
  EXPECT_EQ(step_decay(0.1, 0.5)(0.3), 0.125);
}

TEST(Optimizer, GroupsNeedARateButNotNamesOfTheirOwn) {
  const Tensor a = parameter(zeros({1})), b = parameter(zeros({1}));
  EXPECT_TRUE(contains(error_of<Error>([&] { Sgd({ParameterGroup{{{"w", a}}}}); }), "learning rate"));
  Sgd sgd({{{{"w", a}}, 1}, {{{"w", b}}, 10}}, {.momentum = 0.5});
  for (int step = 0; step < 2; ++step) {
    sgd.zero_grad();
    backward(sum(a + 2 * b));
    sgd.step();
  }
  EXPECT_EQ(a.item(), -2.5);
  EXPECT_EQ(b.item(), -50);
}

}  // namespace
}  // namespace fg
