// The gradient check against the whole table of op cases: it catches each planted mistake, and passes each
// right op at any scale. FOREGRAD_THOROUGH=1 takes more seeds, and the layers and whole models too.
#include <cmath>

#include "tests/support.h"
#include "train/checks/selftest.h"

namespace fg {
namespace {

// From an input, its true gradient and the seed, a wrong gradient.
using Spoiler = std::function<Tensor(const Tensor& x, const Tensor& dx, uint64_t seed)>;

// The elements whose gradient is more than rounding, by the size of their input.
std::vector<int64_t> live_elements(const Tensor& x, const Values& dx) {
  const Values values = x.values();
  const double largest = std::abs(std::ranges::max(dx, {}, [](double g) { return std::abs(g); }));
  std::vector<int64_t> live;
  for (int64_t i = 0; i < x.numel(); ++i) {
    if (std::abs(dx[i]) >= 1e-6 * largest) live.push_back(i);
  }
  std::ranges::stable_sort(live, {}, [&](int64_t i) { return values[i]; });
  return live;
}

Spoiler one_element_times(double factor) {
  return [=](const Tensor& x, const Tensor& dx, uint64_t seed) {
    Values wrong = dx.values();
    const std::vector<int64_t> live = live_elements(x, wrong);
    wrong[live[shuffled_order(std::ssize(live), seed, 0)[0]]] *= factor;
    return from_values(x.shape(), wrong, x.options());
  };
}

Tensor lowest_quarter_negated(const Tensor& x, const Tensor& dx, uint64_t /*seed*/) {
  Values wrong = dx.values();
  const std::vector<int64_t> live = live_elements(x, wrong);
  for (size_t i = 0; i <= live.size() / 4; ++i) wrong[live[i]] *= -1;
  return from_values(x.shape(), wrong, x.options());
}

Tensor misread(const Tensor& x) { return x.extent() >= x.numel() ? as_if_contiguous(x) : x; }

const std::map<std::string, Spoiler> kSpoilers = {
    {"a factor of 1.001", [](const Tensor&, const Tensor& dx, uint64_t) { return 1.001 * dx; }},
    {"one element off by 1%", one_element_times(1.01)},
    {"a NaN", one_element_times(NAN)},
    {"a sign on part of the range", lowest_quarter_negated},
    {"ignored strides of dy", [](const Tensor&, const Tensor& dx, uint64_t) { return misread(dx); }}};

// The op, with a mistake in the gradient of one input.
TensorFunction planted(const OpCase& op, const Spoiler& spoil, uint64_t seed) {
  size_t which = op.inputs.size() > 3 ? 0 : seed % op.inputs.size();
  while (op.inputs[which].dtype() == DType::int64) which = (which + 1) % op.inputs.size();
  return [=](std::vector<Tensor> a) {
    const Tensor x = a[which];
    a[which] = record("planted", x, {x}, [=](const Tensor& dx) { return Grads{spoil(x, dx, seed)}; });
    return op.function(a);
  };
}

class Planted : public testing::TestWithParam<std::string> {
 protected:
  static OpCase op_case(uint64_t seed) {
    const std::vector<OpCase> all = op_cases(seed);
    return *std::ranges::find(all, GetParam(), &OpCase::name);
  }
};

TEST_P(Planted, MistakesAreCaught) {
  for (uint64_t seed = test_seed(); seed < test_seed() + (is_thorough() ? 10 : 1); ++seed) {
    const OpCase op = op_case(seed);
    for (const auto& [mistake, spoil] : kSpoilers) {
      // Every element of these two has the same gradient, so no order of them is wrong.
      if (mistake.ends_with("of dy") && (op.name == "sum" || op.name == "mean")) continue;
      const CheckResult result = gradcheck(planted(op, spoil, seed), op.inputs, {.seed = seed});
      EXPECT_FALSE(result) << mistake << ": " << result.message;
    }
    const auto misreads_its_input = [&](std::vector<Tensor> a) {
      Tensor& x = a[a[0].dtype() == DType::int64 ? 1 : 0];
      x = record("planted", misread(x), {x}, [](const Tensor& dx) { return Grads{dx}; });
      return op.function(a);
    };
    EXPECT_TRUE(contains(gradcheck(misreads_its_input, op.inputs, {.seed = seed}).message, "strided inputs"));
  }
}

// Scaled inputs can overflow, saturate or meet a kink. The check must then say so, and not blame the
// gradient.
TEST_P(Planted, TheRightOpPassesAtEveryScaleOrTheCauseIsNamed) {
  const bool is_model = GetParam().starts_with("hat_") || GetParam().starts_with("sgear_");
  const uint64_t seeds = !is_thorough() ? 1 : is_model ? 10 : 100;
  for (uint64_t seed = test_seed(); seed < test_seed() + seeds; ++seed) {
    const OpCase op = op_case(seed);
    for (const double scale : {1e-4, 1.0, 1e4}) {
      std::vector<Tensor> inputs = op.inputs;
      for (size_t i = 0; i < (inputs.size() > 3 ? 1 : inputs.size()); ++i) {
        if (inputs[i].dtype() != DType::int64) inputs[i] = scale * inputs[i];
      }
      const CheckResult result = gradcheck(op.function, inputs, {.seed = seed});
      const auto says = [&](const char* words) { return bool(contains(result.message, words)); };
      const bool named = says("of the output is infinite") || says("rounding") || says("kink");
      EXPECT_TRUE(result || (scale != 1 && named)) << "at the scale " << scale << ": " << result.message;
    }
  }
}

// A key's bias has no gradient. With the probabilities 1 and 1e-17, backward leaves 1e-17 times the query.
TEST(Gradcheck, ASaturatedSoftmaxIsNotBlamedForItsRounding) {
  for (const uint64_t seed : {8, 38}) {
    const std::vector<OpCase> all = op_cases(seed);
    OpCase op = *std::ranges::find(all, "CrossAttention", &OpCase::name);
    op.inputs[0] = 1e4 * op.inputs[0];
    const CheckResult result = gradcheck(op.function, op.inputs, {.seed = seed});
    EXPECT_TRUE(contains(result.message, "input 0: every step is lost in the rounding"));
  }
}

std::vector<std::string> case_names() {
  std::vector<std::string> names;
  for (const OpCase& op : op_cases(0)) {
    if (is_thorough() || (op.inputs.size() <= 3 && op.inputs[0].numel() < 2000)) names.push_back(op.name);
  }
  return names;
}

INSTANTIATE_TEST_SUITE_P(Every, Planted, testing::ValuesIn(case_names()),
                         [](const auto& one) { return one.param; });

}  // namespace
}  // namespace fg
