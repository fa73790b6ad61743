#include "models/vit.h"

#include <cmath>

#include "engine/random.h"

namespace fg {

// n images of N tokens, the class token among them.
Tensor Vit::operator()(const Tensor& images) const {
  const Tensor class_tokens = expand(class_token, class_token.shape().with(0, images.size(0)));
  Tensor x = patches(images);                                      // [n, N - 1, width]
  x = concat({class_tokens, x}, 1) + positions;                    // [n, N, width]
  for (const auto& block : blocks) x = maybe_recompute(block, x);  // [n, N, width]
  return norm(x);
}

Vit::Vit(const VitConfig& config)
    : patches(3, config.width, config.patch_size),
      class_token(parameter(zeros({1, 1, config.width}))),
      positions(parameter(0.02 * normal({1, config.num_tokens(), config.width}))),
      norm(config.width, config.epsilon) {
  BlockOptions block{.width = config.width, .heads = config.heads, .epsilon = config.epsilon};
  block.into_branch.deviation = block.out_of_branch.deviation = 0.01;
  block.layer_scale = config.layer_scale;
  for (int64_t i = 0; i < config.depth; ++i) blocks.emplace_back(SelfAttention(block), block);
}

void Vit::list(Members& members) {
  members.add("patch_embed.proj", patches);
  members.add("cls_token", class_token);
  members.add("pos_embed", positions);
  members.add("blocks", blocks);
  members.add("norm", norm);
}

namespace {

// Keys' cubic with a = -0.75, as in PyTorch.
double cubic(double distance) {
  const double x = std::abs(distance), a = -0.75;
  return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : ((a * x - 5 * a) * x + 8 * a) * x - 4 * a;
}

// [to, from]: each new point as a weighted sum of the four nearest old ones.
Tensor interpolation_matrix(int64_t from, int64_t to, Options options) {
  std::vector<double> weights(to * from);
  for (int64_t i = 0; i < to; ++i) {
    const double place =
        (static_cast<double>(i) + 0.5) * static_cast<double>(from) / static_cast<double>(to) - 0.5;
    const auto below = static_cast<int64_t>(std::floor(place));
    for (int64_t j = below - 1; j <= below + 2; ++j) {
      weights[i * from + std::clamp<int64_t>(j, 0, from - 1)] += cubic(place - static_cast<double>(j));
    }
  }
  return from_values({to, from}, weights, options);
}

}  // namespace

Tensor resize_positions(const Tensor& positions, int64_t side) {
  const int64_t cells = positions.size(1) - 1, width = positions.size(2);
  const int64_t old = std::llround(std::sqrt(cells));
  if (old == side) return positions;
  const auto parts = split(positions, 1, {1, cells});
  const Tensor weights = interpolation_matrix(old, side, positions.options());
  const Tensor taller = matmul(weights, reshape(parts[1], {old, old * width}));
  const Tensor grid = matmul(weights, reshape(taller, {side, old, width}));
  return concat({parts[0], reshape(grid, {1, side * side, width})}, 1);
}

}  // namespace fg
