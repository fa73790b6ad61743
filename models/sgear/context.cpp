#include "models/sgear/context.h"

namespace fg::sgear {
namespace {

Tensor lower_triangle(int64_t size, Options options) {
  std::vector<double> values(size * size);
  for (int64_t row = 0; row < size; ++row) std::fill_n(&values[row * size], row + 1, 1);
  return from_values({size, size}, values, options);
}

}  // namespace

Tensor ContextAttention::operator()(const Tensor& x) const {
  const int64_t width = x.size(-1);
  const auto parts = split(qkv(x), -1, {width, width, width});
  return proj(reshape(
      released ? as_released(parts[0], parts[1], parts[2]) : as_in_paper(parts[0], parts[1], parts[2]),
      x.shape()));
}

// Equations 1 to 3:
//   K'_t = K_t + alpha_{t-1} K'_{t-1}, and V' alike        Y_t = softmax(Q_t K'_t^T / sqrt e) V'_t
Tensor ContextAttention::as_in_paper(const Tensor& q, const Tensor& k, const Tensor& v) const {
  const Shape by_frame{q.size(0) * q.size(1), q.size(2), q.size(3)};
  return attention(reshape(q, by_frame), reshape(scan(k, carry), by_frame), reshape(scan(v, carry), by_frame),
                   {.heads = heads});
}

// K'_t has the value sum_{s <= t} w_s K_s, but passes its gradient to K_t alone.
Tensor ContextAttention::as_released(const Tensor& q, const Tensor& k, const Tensor& v) const {
  const auto accumulated = [&](const Tensor& x) {
    const Tensor constant = stop_gradient(x);
    return split_heads(
        x - constant + scan(reshape(carry, {-1, 1, 1}) * constant, ones({x.size(1) - 1}, x.options())),
        heads);
  };
  // Two faults. The mask runs over image tokens and writes 0, not minus infinity. And the caller reads
  // [B, H, T, N, e] as [B, T, N, d], which mixes heads, frames and tokens.
  const Tensor scores =
      head_scores(split_heads(q, heads), accumulated(k)) * lower_triangle(q.size(2), q.options());
  return transpose(matmul(softmax(scores), accumulated(v)), 1, 2);
}

ContextAttention::ContextAttention(const Config& config)
    : qkv(config.dim, 3 * config.dim, kNoBias),
      proj(config.dim, config.dim, kWithBias),
      carry(parameter(ones({config.released() ? config.num_frames : config.num_frames - 1}))),
      unused(config.released() ? parameter(full({1}, 0.5)) : Tensor()),
      heads(config.heads()),
      released(config.released()) {}

void ContextAttention::list(Members& members) {
  members.add("qkv", qkv);
  members.add("proj", proj);
  members.add("tmp_weighting", carry);
  members.add("alpha", unused);
}

}  // namespace fg::sgear
