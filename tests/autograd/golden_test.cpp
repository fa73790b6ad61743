// The general ops against PyTorch. tests/oracle/ops.py writes the file.
#include <cmath>

#include "data/safetensors.h"
#include "tests/support.h"

namespace fg {
namespace {

// clang-format off
const std::map<std::string, TensorFunction> kGoldenOps = {
    {"tanh", [](Args a) { return tanh(a[0]); }},
    {"silu", [](Args a) { return silu(a[0]); }},
    {"pow", [](Args a) { return stack({pow(a[0], 0), pow(a[0], 1), pow(a[0], 2), pow(a[0], 3)}, 0); }},
    {"pow_fraction", [](Args a) { return pow(a[0], 0.5); }},
    {"clamp", [](Args a) { return clamp(a[0], -1, 2); }},
    {"root_of_gates", [](Args a) { return sqrt(clamp(a[0], 0, INFINITY)) + sqrt(relu(a[0])); }},
    {"maximum", [](Args a) { return maximum(a[0], a[1]); }},
    {"minimum", [](Args a) { return minimum(a[0], a[1]); }},
    {"greater", [](Args a) { return greater(a[0], a[1]); }},
    {"equal", [](Args a) { return equal(a[0], a[1]); }},
    {"where", [](Args a) { return where(a[0], a[1], a[2]); }},
    {"max", [](Args a) { return max(a[0], -1); }},
    {"min", [](Args a) { return min(a[0], 1); }},
    {"max_of_columns", [](Args a) { return max(a[0], 0); }},
    {"argmax", [](Args a) { return argmax(a[0], 1); }},
    {"softmax", [](Args a) { return softmax(a[0], 1); }},
    {"log_softmax", [](Args a) { return log_softmax(a[0]); }},
    {"log_softmax_axis", [](Args a) { return log_softmax(a[0], -3); }},
    {"permute", [](Args a) { return permute(a[0], {-1, 0, 1}); }},
    {"stack", [](Args a) { return stack({a[0], a[1], a[0]}, -2); }},
    {"squeeze", [](Args a) { return unsqueeze(unsqueeze(squeeze(squeeze(a[0], -2), 0), -1), 0); }},
    {"pad", [](Args a) { return pad(pad(a[0], -1, -1, 2), 0, 1, 3); }},
    {"gather", [](Args a) { return gather(a[0], a[1]); }},
    {"take_along", [](Args a) { return take_along(a[0], a[1], -2); }},
    {"one_hot", [](Args a) { return one_hot(a[0], 4); }},
    {"cross_entropy", [](Args a) { return cross_entropy(a[0], a[1]); }},
    {"mse_loss", [](Args a) { return mse_loss(a[0], a[1]); }},
    {"attention", [](Args a) { return attention(a[0], a[1], a[2], {.heads = 2, .mask = a[3]}); }},
    {"attention_causal", [](Args a) { return attention(a[0], a[1], a[2], {2, 0, true, a[3]}); }},
    {"attention_by_head", [](Args a) { return attention(a[0], a[1], a[2], {.heads = 2, .mask = a[3]}); }},
};
// clang-format on

// Infinities and NaN must be in the same places.
void expect_as_in_pytorch(const Tensor& ours, const Tensor& theirs, double tolerance) {
  ASSERT_EQ(ours.shape(), theirs.shape());
  ASSERT_EQ(ours.dtype() == DType::int64, theirs.dtype() == DType::int64);
  const Values actual = ours.values(), expected = theirs.values();
  for (size_t i = 0; i < actual.size(); ++i) {
    if (actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]))) continue;
    EXPECT_TRUE(std::isfinite(expected[i]));
    EXPECT_NEAR(actual[i], expected[i], tolerance * std::max(std::abs(expected[i]), 1.0)) << "element " << i;
  }
}

// The same values, as a view whose first and last axes lie the other way round in memory.
Tensor with_other_strides(const Tensor& x) { return transpose(transpose(x, 0, -1).contiguous(), 0, -1); }

void expect_case(const Safetensors& golden, const std::string& name, Options options, bool as_views) {
  SCOPED_TRACE(text(name, " in ", options.dtype, " on ", options.device, as_views ? ", given views" : ""));
  const double tolerance = options.dtype == DType::float32 ? 2e-6 : 1e-13;
  std::vector<Tensor> leaves, inputs;
  for (const auto& [number, x] : golden.group(name + "/input/")) {
    leaves.push_back(x.dtype() == DType::int64 ? x.to(options.device) : parameter(x.to(options)));
    inputs.push_back(as_views ? with_other_strides(leaves.back()) : leaves.back());
  }
  const Tensor y = kGoldenOps.at(name)(inputs);
  expect_as_in_pytorch(y, golden.tensor(name + "/output"), tolerance);
  ASSERT_EQ(y.requires_grad(), golden.arrays.contains(name + "/dy"));
  if (y.requires_grad()) backward(sum(y * golden.tensor(name + "/dy").to(options)));
  for (const auto& [number, expected] : golden.group(name + "/grad/")) {
    SCOPED_TRACE("the gradient of input " + number);
    expect_as_in_pytorch(grad(leaves[std::stoi(number)]), expected, tolerance);
  }
}

TEST(GoldenOps, AgreeWithPyTorchOnEveryDevice) {
  const Safetensors golden = read_safetensors("tests/golden/ops.safetensors");
  for (const auto& [name, function] : kGoldenOps) {
    for (const Device device : available_devices()) {
      for (const DType dtype : {DType::float32, DType::float64}) {
        for (const bool as_views : {false, true}) expect_case(golden, name, {dtype, device}, as_views);
      }
    }
  }
}

}  // namespace
}  // namespace fg
