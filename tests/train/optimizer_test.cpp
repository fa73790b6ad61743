#include "train/optimizer.h"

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

}  // namespace
}  // namespace fg
