#include "layers/basic.h"

#include <cmath>

#include "engine/random.h"
#include "layers/table.h"

namespace fg {

Linear::Linear(int64_t inputs, int64_t outputs, const LinearOptions& options)
    : transposed(options.transposed) {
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
  weight = parameter(ones({width}));
  bias = parameter(zeros({width}));
}

SinusoidalPositions::SinusoidalPositions(int64_t positions, int64_t width) {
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
