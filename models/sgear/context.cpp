#include "models/sgear/network.h"

#include "layers/table.h"

namespace fg::sgear {

Tensor ContextAttention::operator()(const Tensor& x) const {
  const auto parts = split(qkv(x), -1, {options.width, options.width, options.width});
  const Tensor &q = parts[0], &k = parts[1], &v = parts[2];
  return proj(reshape(released ? as_released(q, k, v) : as_in_paper(q, k, v), x.shape()));
}

// Equations 1 to 3:
//   K'_t = K_t + alpha_{t-1} K'_{t-1}, and V' alike        Y_t = softmax(Q_t K'_t^T / sqrt e) V'_t
Tensor ContextAttention::as_in_paper(const Tensor& q, const Tensor& k, const Tensor& v) const {
  const Shape by_frame{q.size(0) * q.size(1), q.size(2), q.size(3)};
  return attention(reshape(q, by_frame), reshape(scan(k, carry), by_frame), reshape(scan(v, carry), by_frame),
                   {options.heads});
}

// K'_t has the value sum_{s <= t} w_s K_s, but passes its gradient to K_t alone.
Tensor ContextAttention::as_released(const Tensor& q, const Tensor& k, const Tensor& v) const {
  const auto accumulated = [&](const Tensor& x) {
    const Tensor constant = stop_gradient(x);
    const Tensor totals = scan(reshape(carry, {-1, 1, 1}) * constant, ones({x.size(1) - 1}, x.options()));
    return split_heads(x - constant + totals, options.heads);
  };
  // Two faults. The mask runs over image tokens and writes 0, not minus infinity. And the caller reads
  // [B, H, T, N, e] as [B, T, N, d], which mixes heads, frames and tokens.
  const Tensor mask = table_of(q.size(2), q.size(2), q.options(), std::greater_equal());
  const Tensor scores = head_scores(split_heads(q, options.heads), accumulated(k)) * mask;
  return transpose(matmul(softmax(scores), accumulated(v)), 1, 2);
}

ContextAttention::ContextAttention(const Config& config)
    : SelfAttention(
          {.width = config.dim, .heads = config.heads(), .into_branch = kNoBias, .out_of_branch = kWithBias}),
      released(config.released()),
      carry(parameter(ones({released ? config.num_frames : config.num_frames - 1}))),
      unused(released ? parameter(full({1}, 0.5)) : Tensor()) {}

void ContextAttention::list(Members& members) {
  SelfAttention::list(members);
  members.add("tmp_weighting", carry);
  members.add("alpha", unused);
}

}  // namespace fg::sgear
