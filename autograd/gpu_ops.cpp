#include "autograd/gpu_ops.h"

#include "autograd/inspect.h"
#include "autograd/node.h"
#include "autograd/ops.h"
#include "engine/kernels.h"
#include "engine/profile.h"

namespace fg {

// x, branch and their kin are [rows, n], where n is a multiple of 4. `total` is what is normalised.
FG_GPU_KERNEL(add_norm, const DropMask& mask, const Tensor& x, const Tensor& branch, const Tensor& weight,
              const Tensor& bias, double epsilon, Tensor& total, Tensor& stats, Tensor& y);
FG_GPU_KERNEL(add_norm_backward, const DropMask& mask, const Tensor& total, const Tensor& weight,
              const Tensor& stats, const Tensor& dy, Tensor& dx, Tensor& dbranch, Tensor& dweight,
              Tensor& dbias);
// Gives y, or if dy is defined, dx.
FG_GPU_KERNEL(gelu_dropout, const DropMask& mask, const Tensor& x, const Tensor& dy, Tensor& out);
// c += a b, for matrices.
FG_GPU_KERNEL(gemm_add, const Tensor& a, const Tensor& b, Tensor& c);
// dweight = dy^T x, which may be stored transposed, and dbias = the sum of dy's rows.
FG_GPU_KERNEL(weight_gradient, const Tensor& x, const Tensor& dy, Tensor& dbias, Tensor& dweight);

namespace {

// These kernels take four elements at a time, as Philox gives four words.
bool fuses_in_fours(const Tensor& x, double rate) {
  return fuses(x) && x.rank() >= 2 && x.numel() > 0 && x.size(-1) % 4 == 0 && rate >= 0 && rate < 1;
}

Tensor aligned_rows(const Tensor& x) {
  const Tensor rows = kernels::contiguous_rows(x);
  return reinterpret_cast<uintptr_t>(rows.address()) % 16 == 0 ? rows : kernels::clone(rows);
}

// It takes the key that dropout(x, rate) would.
DropMask next_mask(const Tensor& x, double rate) {
  return {fn::Drop(rate), rate > 0 ? next_random_key() : RandomKey{}, x.numel() / x.size(0)};
}

}  // namespace

bool detail::fuses(const Tensor& x) {
  return x.defined() && !on_host(x.device()) && x.dtype() != DType::int64 && !FindNan::active();
}

// With the gradient of the sum from layer_norm's rule:  dx = dtotal        dbranch = mask * dtotal
Tensor detail::add_norm(const Tensor& x, const Tensor& branch, double rate, const Tensor& weight,
                        const Tensor& bias, double epsilon) {
  constexpr int64_t kMostRows = 4096;  // more need layer_norm's column sums, which fill the GPU
  const bool fits = fuses_in_fours(branch, rate) && branch.numel() <= kMostRows * branch.size(-1) &&
                    broadcast_shapes("add", x.shape(), branch.shape()) == branch.shape() &&
                    weight.shape() == Shape{branch.size(-1)} && bias.shape() == weight.shape() &&
                    epsilon >= 0;
  if (!fits) return layer_norm(x + dropout(branch, rate), weight, bias, epsilon);

  kernels::require_alike("layer_norm", {x, branch, weight, bias});
  const DropMask mask = next_mask(branch, rate);
  const Tensor rows = aligned_rows(branch), gain = aligned_rows(weight);
  const Options options = x.options();
  Tensor total(rows.shape(), options), stats({rows.size(0), 2}, options), y(branch.shape(), options);
  dispatch::add_norm(mask, aligned_rows(kernels::expand(x, y.shape())), rows, gain, aligned_rows(bias),
                     epsilon, total, stats, y);
  return record("add_norm", y, {x, branch, weight, bias}, [=, shape = x.shape()](const Tensor& dy) {
    Tensor dx(dy.shape(), options), dbranch(dy.shape(), options);
    Tensor dweight({dy.size(-1)}, options), dbias({dy.size(-1)}, options);
    dispatch::add_norm_backward(mask, total, gain, stats, aligned_rows(dy), dx, dbranch, dweight, dbias);
    return Grads{kernels::sum_to(dx, shape), dbranch, dweight, dbias};
  });
}

// y = mask * gelu(x)        dx = gelu'(x) * mask * dy
Tensor detail::gelu_dropout(const Tensor& x, double rate) {
  if (rate == 0 || !fuses_in_fours(x, rate)) return dropout(gelu(x), rate);
  const auto run = [mask = next_mask(x, rate), rows = aligned_rows(x), shape = x.shape()](const Tensor& dy) {
    Tensor out(shape, rows.options());
    dispatch::gelu_dropout(mask, rows, dy.defined() ? aligned_rows(dy) : dy, out);
    return out;
  };
  return record("gelu_dropout", run({}), {x}, [run](const Tensor& dy) { return Grads{run(dy)}; });
}

bool detail::fuses_linear_backward(const Tensor& rows, const Tensor& weight, const Tensor& bias) {
  return fuses(rows) && gpu_gemm() == GpuGemm::cublas && weight.requires_grad() && bias.requires_grad() &&
         rows.numel() > 0 && weight.numel() > 0;
}

// Gives dx. But if the input has a gradient already, as from a residual sum, the product adds dx to that.
Tensor detail::linear_backward(const Tensor& rows, const Shape& shape, const Origin& origin,
                               const Tensor& weight, const Tensor& dy, Tensor dweight, Tensor dbias) {
  const Tensor dy_rows = kernels::as_rows(dy);
  const double flops = 2.0 * static_cast<double>(rows.size(0) * weight.numel());
  count_work("weight_gradient", flops);
  dispatch::weight_gradient(rows, dy_rows, dbias, dweight);

  const auto add_to = [&](const Tensor& total) {
    Tensor total_rows = kernels::as_rows(total);
    count_work("gemm_add", flops);
    dispatch::gemm_add(dy_rows, weight, total_rows);
  };
  if (!origin.node || origin.node->receive_in_place(origin.output, add_to)) return {};
  return kernels::reshape(kernels::matmul(dy_rows, weight), shape);
}

// The parts of dweight and dbias are written where they belong, and need not be joined afterwards.
std::vector<Tensor> detail::linears(const std::vector<Tensor>& inputs, const Tensor& weight,
                                    const Tensor& bias, const std::vector<int64_t>& rows) {
  const bool fused =
      std::ranges::all_of(inputs, [&](const Tensor& x) { return fuses_linear_backward(x, weight, bias); });
  const auto weights = split(fused ? weight.detach() : weight, 0, rows);
  const auto biases = split(fused ? bias.detach() : bias, 0, rows);
  std::vector<Tensor> outputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    outputs.push_back(linear(fused ? inputs[i].detach() : inputs[i], weights[i], biases[i]));
  }
  if (!fused) return outputs;

  std::vector<Tensor> read = inputs;
  read.insert(read.end(), {weight, bias});
  return record_many("linear", outputs, read, [=, shape = weight.shape()](const Grads& dys) {
    const Tensor dweight(shape, dys[0].options()), dbias({shape[0]}, dys[0].options());
    const auto dweights = split(dweight, 0, rows), dbiases = split(dbias, 0, rows);
    Grads grads;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Tensor& x = inputs[i];
      grads.push_back(linear_backward(kernels::as_rows(x), x.shape(), x.origin(), weights[i], dys[i],
                                      dweights[i], dbiases[i]));
    }
    grads.insert(grads.end(), {dweight, dbias});
    return grads;
  });
}

}  // namespace fg
