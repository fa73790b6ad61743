// Tensors, devices, ops and gradients.
#include "expect.h"

using namespace fg;

namespace {

void shapes_and_tensors() {
  Shape shape{2, 3};
  shape.push_back(4);
  EXPECT(shape.rank() == 3 && shape.numel() == 24 && shape.axis(-1) == 2 && kMaxRank == 8);
  EXPECT(shape.with(0, 5).first(2) == Shape{5, 3} && shape.from(1) == Shape{3, 4});
  EXPECT(shape.position_of(23) == Shape{1, 2, 3});

  Tensor x = from_values({2, 3}, {1, 2, 3, 4, 5, 6});
  const Tensor turned = transpose(x, 0, 1);
  EXPECT(x.defined() && !Tensor().defined() && x.shape() == Shape{2, 3} && x.size(-1) == 3);
  EXPECT(turned.strides() == Shape{1, 3} && turned.stride(1) == 3 && !turned.is_contiguous());
  EXPECT(turned.contiguous().data<float>()[1] == 4);
  x.mutable_data<float>()[0] = 7;
  EXPECT(turned.values()[0] == 7 && full({1}, 2).item() == 2);
  EXPECT(is(zeros({2}), {0, 0}) && is(ones({2}), {1, 1}) && TensorMap{{"x", x}}.size() == 1);

  const Options exact{DType::float64, Device::reference};
  EXPECT(x.to(exact).options() == exact && x.to(DType::float64).device() == Device::cpu);
  EXPECT(x.to(Conversion{.device = Device::emu}).dtype() == DType::float32 && size_of(DType::float64) == 8);
}

void devices_and_errors() {
  EXPECT(open_device("emu") == Device::emu && available_devices().size() >= 3 && !on_host(Device::emu));
  synchronize(Device::emu);
  set_num_threads(1);
  set_precision(Precision::bf16);
  set_gpu_gemm(GpuGemm::own);
  EXPECT(num_threads() == 1 && precision() == Precision::bf16 && gpu_gemm() == GpuGemm::own);
  set_precision(Precision::fp32);

  EXPECT(text("axis ", 1, " of ", Shape{2}) == "axis 1 of [2]");
  EXPECT(throws<ShapeError>("matmul", [] { matmul(ones({2, 3}), ones({2, 3})); }));
  EXPECT(throws<InputError>("abacus", [] { open_device("abacus"); }));
  EXPECT(throws<Error>("thread 3", [] { throw KernelError("thread ", 3); }));
}

void random_numbers() {
  manual_seed(1);
  const Tensor first = normal({3});
  manual_seed(1);
  EXPECT(normal({3}).values() == first.values());
  const auto draw = [] {
    const RandomScope scope(/*seed=*/5, /*batch=*/2);
    return uniform({}, 3, 4).item();
  };
  EXPECT(draw() == draw() && draw() >= 3);
  EXPECT(std::ranges::is_permutation(shuffled_order(3, 0, 0), std::vector{0, 1, 2}));
}

void elementwise_ops() {
  const Tensor x = from_values({2}, {-1, 4});
  EXPECT(is(x + x * x - x / 2, {0.5, 18}) && is(affine(x, 2, 1), {-1, 9}));
  EXPECT(is(relu(x), {0, 4}) && is(sqrt(abs(x)), {1, 2}) && is(log(exp(x)), {-1, 4}));
  EXPECT(is(gelu(x), {-0.158655, 3.999873}) && is(gelu_tanh(x), {-0.158808, 3.999930}));
  EXPECT(is(sigmoid(x), {0.268941, 0.982014}) && is(sin(x) * sin(x) + cos(x) * cos(x), {1, 1}));
  EXPECT(is(clamp(x, 0, 3), {0, 3}) && is(where(relu(x), x, -x), {1, 4}));
  EXPECT(std::abs(mean(dropout(ones({10000}), 0.5)).item() - 1) < 0.1);
}

void ops_on_axes() {
  const Tensor x = from_values({2, 2}, {1, 2, 3, 4});
  EXPECT(is(sum(x), {10}) && is(mean(x, 0), {2, 3}) && is(normalize(x, 1), {1. / 3, 2. / 3, 3. / 7, 4. / 7}));
  EXPECT(is(matmul(x, x), {7, 10, 15, 22}) && is(linear(x, x, ones({2})), {6, 12, 12, 26}));
  EXPECT(is(patch_conv(reshape(x, {1, 1, 2, 2}), ones({1, 1, 2, 2})), {10}));
  EXPECT(is(scan(x, full({1}, 10)), {1, 12, 3, 34}));
  EXPECT(is(gather(x, top_k(from_values({2}, {5, 6}), 1)), {3, 4}));
  EXPECT(is(expand(slice(x, 0, 1, 1), {2, 2}), {3, 4, 3, 4}) &&
         is(concat(split(x, 1, {1, 1}), 0), {1, 3, 2, 4}));
  EXPECT(is(softmax(log(x)), {1. / 3, 2. / 3, 3. / 7, 4. / 7}) &&
         is(exp(log_softmax(ones({2}))), {0.5, 0.5}));
  EXPECT(is(layer_norm(x, ones({2}), zeros({2}), 0), {-1, 1, -1, 1}));
  const Tensor same = ones({1, 2, 2});
  EXPECT(is(attention(same, same, reshape(x, {1, 2, 2}), AttentionOptions{.causal = true}), {1, 2, 2, 3}));
}

void comparisons_and_layouts() {
  const Tensor x = from_values({2, 2}, {1, 4, 3, 2}), three = full({}, 3);
  EXPECT(is(tanh(ones({1})), {0.761594}) && is(silu(ones({1})), {0.731059}) && is(pow(three, 3), {27}));
  EXPECT(is(maximum(x, three), {3, 4, 3, 3}) && is(minimum(x, three), {1, 3, 3, 2}));
  EXPECT(is(greater(x, three), {0, 1, 0, 0}) && is(equal(x, three), {0, 0, 1, 0}));
  EXPECT(is(max(x, 0), {3, 4}) && is(min(x, 1), {1, 2}) &&
         is(softmax(log(x), 0), {0.25, 4. / 6, 0.75, 2. / 6}));
  EXPECT(is(permute(x, {1, 0}), {1, 3, 4, 2}) && is(pad(x, 1, 1, -1), {0, 1, 0, 3}));
  EXPECT(stack({x, x, x}, 1).shape() == Shape{2, 3, 2} && unsqueeze(x, 0).shape() == Shape{1, 2, 2});
  const Tensor same = ones({1, 2, 2}), first_key_only = from_values({2}, {0, -INFINITY});
  EXPECT(is(attention(same, same, unsqueeze(x, 0), {.mask = first_key_only}), {1, 4, 1, 4}));
}

void integers() {
  const Tensor x = from_values({2, 2}, {1, 4, 3, 2}), labels = from_values({2}, {1, -1}, {DType::int64});
  EXPECT(is(squeeze(argmax(x, 1), 1), {1, 0}) && is(take_along(x, argmax(x, 1), 1), {4, 3}));
  EXPECT(is(one_hot(arange(2), 3), {1, 0, 0, 0, 1, 0}) && is(sum(permutation(5)), {10}));
  EXPECT(is(multinomial(from_values({3}, {0, 0, 1})), {2}));
  EXPECT(is(cross_entropy(zeros({2, 2}), labels), {std::log(2), 0}));
  EXPECT(throws<Error>("gather: the index -1", [&] { gather(x, labels); }));
  with_any_type(labels, [&]<class T>() { EXPECT(std::is_same_v<T, int64_t>); });
}

void losses() {
  const Tensor logits = zeros({2}), targets = from_values({2}, {1, 0});
  const double ln2 = std::log(2);
  EXPECT(is(mse_loss(logits, 3 * targets), {9, 0}));
  EXPECT(is(cross_entropy(logits, targets), {ln2}) && is(focal_loss(logits, targets, ones({2})), {ln2 / 2}));
  EXPECT(is(binary_cross_entropy(logits, targets), {ln2, ln2}) &&
         is(l1_loss(logits, targets, full({}, 3)), {3}));
}

Tensor square(const Tensor& x) {
  return record("square", x * x, {x}, [x](const Tensor& dy) { return Grads{2 * x * dy}; });
}

void gradients() {
  const Tensor w = parameter(full({1}, 3));
  const Tensor y = square(w) + stop_gradient(w) + w.detach();
  keep_grad(y);
  EXPECT(draw_tape(y, {{"w", w}}).find("square") != std::string::npos);
  backward(2 * y);
  EXPECT(w.requires_grad() && is(grad(w), {12}) && is(grad(y), {2}));
  zero_grad(w);
  EXPECT(!grad(w).defined());
  set_grad(w, ones({1}));
  backward(recompute([](Args a) { return square(a[0]); }, {w}, {}));
  EXPECT(is(grad(w), {7}));
  assign(w, w - 0.25 * grad(w));
  EXPECT(is(w, {1.25}));

  const NoGrad no_grad;
  const FindNan find_nan;
  EXPECT(!will_record({w}) && throws<Error>("log", [&] { log(-w); }));
}

void negate_reference(const Tensor& x, Tensor& y) {
  with_element_type(x, [&]<class T>() {
    for (int64_t i = 0; i < x.numel(); ++i) y.mutable_data<T>()[i] = -x.data<T>()[i];
  });
}

void kernels_of_ones_own() {
  constexpr Kernel<void(const Tensor&, Tensor&)> kNegate{.name = "negate", .reference = negate_reference};
  Tensor y({2}, {DType::float64});
  kNegate(ones({2}, y.options()), y);
  EXPECT(is(y, {-1, -1}));
}

void checks() {
  const TensorFunction twins = [](Args a) {
    const auto both = record_many("twins", {a[0] * 1, a[0] * 2}, {a[0]},
                                  [](const Grads& dys) { return Grads{dys[0] + 2 * dys[1]}; });
    return both[0] * both[1];
  };
  const CheckResult result = gradcheck(twins, {normal({3})}, CheckOptions{.seed = 1});
  EXPECT(result && result.worst <= 1);
  EXPECT(matches_reference(twins, {normal({3})}, {.device = Device::emu}));
  EXPECT(!compare(ones({1}), full({1}, 2), 0.1));
}

}  // namespace

int main() {
  for (const auto part :
       {shapes_and_tensors, devices_and_errors, random_numbers, elementwise_ops, ops_on_axes,
        comparisons_and_layouts, integers, losses, gradients, kernels_of_ones_own, checks}) {
    part();
  }
  return failures;
}
