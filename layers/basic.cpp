#include "layers/basic.h"

#include <cmath>

#include "engine/kernels.h"
#include "engine/random.h"
#include "layers/table.h"

namespace fg {

void detail::require_sizes(const char* layer, const Shape& sizes) {
  if (std::ranges::min(sizes) < 0) throw Error(layer, ": no size may be negative, and they are ", sizes);
}

void detail::require_rate(const char* layer, double rate) {
  if (rate >= 0 && rate < 1) return;
  throw Error(layer, ": the rate of dropout must be at least 0 and less than 1, not ", rate);
}

Linear::Linear(int64_t inputs, int64_t outputs, const LinearOptions& options)
    : transposed(options.transposed) {
  detail::require_sizes("Linear", {inputs, outputs});
  if (!(options.deviation >= 0)) {
    throw Error("Linear: the deviation must not be negative, and is ", options.deviation);
  }
  const Shape shape = transposed ? Shape{inputs, outputs} : Shape{outputs, inputs};
  const double bound = 1 / std::sqrt(std::max<int64_t>(inputs, 1));
  const bool is_normal = options.deviation > 0;
  weight = parameter(is_normal ? options.deviation * normal(shape) : uniform(shape, -bound, bound));
  if (options.bias) bias = parameter(is_normal ? zeros({outputs}) : uniform({outputs}, -bound, bound));
}

PatchEmbedding::PatchEmbedding(int64_t channels, int64_t width, int64_t patch_size) {
  const Linear flat(channels * patch_size * patch_size, width);
  weight = parameter(reshape(flat.weight, {width, channels, patch_size, patch_size}));
  bias = flat.bias;
}

LayerNorm::LayerNorm(int64_t width, double epsilon) : epsilon(epsilon) {
  detail::require_sizes("LayerNorm", {width});
  if (!(epsilon >= 0)) throw Error("LayerNorm: epsilon must not be negative, and is ", epsilon);
  weight = parameter(ones({width}));
  bias = parameter(zeros({width}));
}

Dropout::Dropout(double rate) : rate(rate) { detail::require_rate("Dropout", rate); }

Embedding::Embedding(int64_t count, int64_t width) {
  detail::require_sizes("Embedding", {count, width});
  weight = parameter(normal({count, width}));
}

Tensor Embedding::operator()(const Tensor& indices) const {
  kernels::require_indices("Embedding", indices, weight.device(), weight.size(0));
  return gather(weight, indices);
}

Gru::Gru(int64_t inputs, int64_t hidden) {
  detail::require_sizes("Gru", {inputs, hidden});
  const double bound = 1 / std::sqrt(std::max<int64_t>(hidden, 1));
  weight_ih = parameter(uniform({3 * hidden, inputs}, -bound, bound));
  weight_hh = parameter(uniform({3 * hidden, hidden}, -bound, bound));
  bias_ih = parameter(uniform({3 * hidden}, -bound, bound));
  bias_hh = parameter(uniform({3 * hidden}, -bound, bound));
}

// At each step, the input x and the state h are each projected to three parts:
//   r = sigmoid(x_r + h_r)    how much of the state the candidate may see
//   z = sigmoid(x_z + h_z)    how much of the state stays
//   n = tanh(x_n + r h_n)     the candidate
//   h = z h + (1 - z) n
Tensor Gru::operator()(const Tensor& x, const Tensor& before) const {
  kernels::require_alike("Gru", {x, weight_ih});
  const int64_t inputs = weight_ih.size(1), hidden = weight_hh.size(1);
  if (x.rank() != 3 || x.size(2) != inputs) {
    throw ShapeError("Gru: the input is ", x.shape(), ", and must be [batch, steps, ", inputs, ']');
  }
  const int64_t batch = x.size(0), steps = x.size(1);
  // A step of an earlier output, [B, 1, hidden], will do too, and so will PyTorch's [1, B, hidden].
  if (before.defined() && (before.numel() != batch * hidden || before.size(-1) != hidden)) {
    throw ShapeError("Gru: the state before is ", before.shape(), ", and must be ", Shape{batch, hidden});
  }
  if (steps == 0) return zeros({batch, 0, hidden}, x.options());

  const Shape one_step{batch, 1, hidden};
  Tensor h = before.defined() ? reshape(before, one_step) : zeros(one_step, x.options());
  std::vector<Tensor> states;
  for (const Tensor& projected : split(linear(x, weight_ih, bias_ih), 1, std::vector<int64_t>(steps, 1))) {
    const auto of_x = split(projected, 2, {hidden, hidden, hidden});
    const auto of_h = split(linear(h, weight_hh, bias_hh), 2, {hidden, hidden, hidden});
    const Tensor reset = sigmoid(of_x[0] + of_h[0]);
    const Tensor update = sigmoid(of_x[1] + of_h[1]);
    const Tensor candidate = tanh(of_x[2] + reset * of_h[2]);
    h = update * h + (1 - update) * candidate;
    states.push_back(h);
  }
  return concat(states, 1);
}

void Gru::list(Members& members) {
  members.add("weight_ih_l0", weight_ih);
  members.add("weight_hh_l0", weight_hh);
  members.add("bias_ih_l0", bias_ih);
  members.add("bias_hh_l0", bias_hh);
}

Tensor Sequential::operator()(Tensor x) const {
  for (const Step& step : steps_) {
    const Module* layer = step.module_in(step);
    if (layer != nullptr && layer->recomputes()) {
      x = recompute([step](Args in) { return step.call(in[0]); }, {x}, layer->parameters());
    } else {
      x = step.call(x);
    }
  }
  return x;
}

// A function takes up a number too, as it does in PyTorch.
void Sequential::list(Members& members) {
  for (size_t i = 0; i < steps_.size(); ++i) {
    if (const Module* layer = steps_[i].module_in(steps_[i])) {
      members.add(text(i), const_cast<Module&>(*layer));
    }
  }
}

SinusoidalPositions::SinusoidalPositions(int64_t positions, int64_t width) {
  detail::require_sizes("SinusoidalPositions", {positions, width});
  const auto wave = [&](int64_t p, int64_t column) {
    const double exponent = static_cast<double>(column - column % 2) / static_cast<double>(width);
    const double angle = static_cast<double>(p) * std::pow(10000.0, -exponent);
    return column % 2 == 0 ? std::sin(angle) : std::cos(angle);
  };
  table = reshape(table_of(positions, width, {}, wave), {positions, 1, width});
}

Tensor SinusoidalPositions::operator()(const Tensor& tokens) const {
  if (tokens.rank() != 3 || tokens.size(1) > table.size(0) || tokens.size(2) != table.size(2)) {
    throw ShapeError("SinusoidalPositions: the tokens are ", tokens.shape(), ", and must be [batch, at most ",
                     table.size(0), ", ", table.size(2), ']');
  }
  return tokens + transpose(slice(table, 0, 0, tokens.size(1)), 0, 1);
}

Tensor split_heads(const Tensor& x, int64_t heads) {
  Shape shape = x.shape().with(-1, heads);
  shape.push_back(x.size(-1) / heads);
  return transpose(reshape(x, shape), -2, -3);
}

Tensor head_scores(const Tensor& q, const Tensor& k) {
  return matmul(q / std::sqrt(q.size(-1)), transpose(k, -1, -2));
}

}  // namespace fg
