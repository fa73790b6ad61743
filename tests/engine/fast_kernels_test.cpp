// The GPU's fast kernels against its plain ones, on emu. Float64 always takes the plain ones.
#include "engine/emu/scheduler.h"
#include "engine/emu/traffic.h"
#include "engine/kernels.h"
#include "tests/support.h"

namespace fg {
namespace {

class FastKernels : public testing::Test {
 protected:
  static constexpr Options kFast{DType::float32, Device::emu}, kPlain{DType::float64, Device::emu};

  // f, and the gradients of <w, f>.
  static std::vector<Tensor> results_of(const TensorFunction& f, Args inputs, Options options) {
    std::vector<Tensor> leaves;
    for (const Tensor& input : inputs) leaves.push_back(parameter(input.to(options)));
    const RandomScope same_draws(test_seed());
    std::vector<Tensor> results = {f(leaves)};
    backward(sum(results[0] * normal(results[0].shape()).to(options)));
    for (const Tensor& leaf : leaves) results.push_back(grad(leaf));
    return results;
  }

  static void expect_as_plain(const TensorFunction& f, Args inputs, double tolerance) {
    const auto fast = results_of(f, inputs, kFast), plain = results_of(f, inputs, kPlain);
    for (size_t i = 0; i < fast.size(); ++i) {
      EXPECT_TRUE(passes(compare(fast[i], plain[i], tolerance))) << "result " << i << " in " << precision();
    }
  }

  struct Heads {
    int64_t count, queries, keys, width;
    bool causal;
  };

  // With dropout, a mask that needs its gradient, and the same without. The first query sees no key.
  static void expect_attention_as_plain(Heads h, double tolerance) {
    SCOPED_TRACE(text(h.queries, " queries, ", h.keys, " keys, width ", h.width));
    const int64_t width = h.count * h.width;
    const Tensor hidden = where(equal(unsqueeze(arange(h.queries), 1), zeros({}, {DType::int64})),
                                full({}, -INFINITY), zeros({}));
    const Tensor q = normal({2, h.queries, width}), kv = normal({2, h.keys, 2 * width});
    const auto attend = [&](Args a) {
      const auto parts = split(a[1], -1, {width, width});
      const Tensor mask = a.size() > 2 ? a[2] + hidden.to(a[2].options()) : Tensor();
      return attention(a[0], parts[0], parts[1], {h.count, mask.defined() ? 0.2 : 0, h.causal, mask});
    };
    expect_as_plain(attend, {q, kv}, tolerance);
    expect_as_plain(attend, {q, kv, normal({h.count, h.queries, h.keys})}, tolerance);
  }

  // The traffic of attention's kernels, forward and backward.
  static std::map<std::string, emu::Traffic> attention_traffic(int64_t queries, int64_t keys, int64_t width) {
    const Tensor q = normal({1, queries, width}), k = normal({1, keys, width});
    const emu::CountTraffic count;
    results_of([](Args a) { return attention(a[0], a[1], a[2]); }, {q, k, k}, kFast);
    auto traffic = count.by_kernel();
    std::erase_if(traffic, [](const auto& kernel) { return !kernel.first.starts_with("attention"); });
    return traffic;
  }

  void TearDown() override {
    set_precision(Precision::fp32);
    set_gpu_gemm(GpuGemm::cublas);
    emu::set_thread_order(emu::ThreadOrder::varying);
  }
};

TEST_F(FastKernels, SmallHeadsMatchThePlainKernel) {
  expect_attention_as_plain({1, 16, 48, 132, false}, 2e-5);
  expect_attention_as_plain({2, 7, 19, 5, true}, 2e-5);
}

TEST_F(FastKernels, ASmallHeadIsReadOnceAndTakesTwoLaunches) {
  const auto traffic = attention_traffic(16, 48, 256);
  const int64_t of_queries = int64_t{4} * 16 * 256, of_keys = 3 * of_queries, scores = int64_t{4} * 16 * 48;
  EXPECT_EQ(traffic.size(), 2U);
  EXPECT_EQ(traffic.at("attention_small_kernel").asked_bytes, 2 * of_queries + 2 * of_keys + scores);
  EXPECT_EQ(traffic.at("attention_small_backward_kernel").asked_bytes, 3 * of_queries + 4 * of_keys + scores);
}

// The tolerances are a few roundings: bfloat16's is 2^-8, and TF32's 2^-11.
TEST_F(FastKernels, AttentionOnTensorCoresMatchesThePlainKernel) {
  set_precision(Precision::bf16);
  expect_attention_as_plain({1, 67, 99, 12, true}, 0x1p-6);
  expect_attention_as_plain({1, 17, 35, 67, false}, 0x1p-6);
  set_precision(Precision::tf32);
  expect_attention_as_plain({2, 70, 33, 7, true}, 0x1p-9);
}

TEST_F(FastKernels, AttentionOnTensorCoresWritesItsResultOnce) {
  for (const Precision chosen : {Precision::bf16, Precision::tf32}) {
    set_precision(chosen);
    const auto traffic = attention_traffic(64, 96, 64);
    const int64_t inputs_and_result = int64_t{4} * (64 + 96 + 96 + 64) * 64, saved = int64_t{8} * 64;
    EXPECT_EQ(traffic.at("attention_tensor_core_kernel").asked_bytes, inputs_and_result + saved);
    EXPECT_TRUE(traffic.contains("attention_tensor_core_query_kernel"));
    EXPECT_TRUE(traffic.contains("attention_tensor_core_key_kernel"));
  }
}

// Small whole numbers are exact in every precision, so there is no tolerance.
TEST_F(FastKernels, TheProductOnTensorCoresMatchesThePlainKernelInEveryLayout) {
  set_gpu_gemm(GpuGemm::own);
  const auto whole = [](const Shape& shape, bool transposed) {
    const Tensor x = (4 * normal(shape)).to(DType::int64).to(kFast);
    return transposed ? transpose(transpose(x, -1, -2).contiguous(), -1, -2) : x;
  };
  for (int layout = 0; layout < 4; ++layout) {
    const int64_t odd = layout == 1 || layout == 2 ? 1 : 0;  // which rules out loads of 16 bytes
    const int64_t m = layout < 2 ? 132 + odd : 20, n = layout < 2 ? 36 : 132 + odd, k = 36 + odd;
    const Tensor a = whole({2, m, k}, layout % 2 == 1), b = whole({2, k, n}, layout > 1),
                 bias = whole({n}, false);
    const Values plain = kernels::matmul(a.to(kPlain), b.to(kPlain), bias.to(kPlain)).values();
    for (const Precision chosen : {Precision::bf16, Precision::tf32}) {
      set_precision(chosen);
      EXPECT_EQ(kernels::matmul(a, b, bias).values(), plain) << chosen << ", layout " << layout;
    }
  }
  const Tensor x = full({1, 1}, 1 + 0x1p-11 + 0x1p-13, kFast);
  EXPECT_EQ(matmul(x, ones({1, 1}, kFast)).item(), 1 + 0x1p-10);
}

TEST_F(FastKernels, ColumnSumsInTwoStagesAreRightAndHaveTheSameBitsInAnyOrder) {
  const Tensor x = normal({2, 700, 35}), on_device = x.to(kFast);
  const Values first = sum(on_device, 1).values();
  for (const auto order :
       {emu::ThreadOrder::forward, emu::ThreadOrder::reverse, emu::ThreadOrder::shuffled}) {
    emu::set_thread_order(order);
    EXPECT_EQ(sum(on_device, 1).values(), first);
  }
  const auto norm = [](Args a) { return layer_norm(a[0], a[1], a[2]); };
  EXPECT_TRUE(passes(matches_reference(norm, {normal({261, 35}), normal({35}), normal({35})}, kFast)));
  EXPECT_TRUE(passes(compare(sum(on_device, 1), sum(x, 1), 2e-5)));
}

}  // namespace
}  // namespace fg
