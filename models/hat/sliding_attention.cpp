#include "models/hat/sliding_attention.h"

#include <cmath>

#include "engine/kernels.h"

namespace fg::hat {

Tensor extended(const Tensor& latest, const Tensor& rows) {
  Tensor all = concat({latest, rows}, 0);
  kernels::copy_into(latest, slice(all, 0, rows.size(0), latest.size(0)));
  return all;
}

Tensor runs_of(const Tensor& rows, int64_t length) {
  const int64_t runs = rows.size(0) - length + 1;
  return rows.view({runs, length, rows.size(1)}, {rows.stride(0), rows.stride(0), rows.stride(1)});
}

SlidingAttention::SlidingAttention(MultiHeadAttention layer, const Tensor& positions, int64_t readers)
    : layer_(std::move(layer)),
      width_(positions.size(1)),
      heads_(layer_.options.heads),
      reads_itself_(readers == 0) {
  // Both costs are in units of 2 D multiply-adds. Folding's small products count half again, since they run
  // slower. On a GPU its launches would cost more than it saves.
  const int64_t folded_cost = readers * 3 * positions.size(0) * heads_ + width_;
  folds_ = positions.device() == Device::cpu && folded_cost < readers * width_;
  by_position_ = project(positions, /*with_bias=*/true);
  latest_ = Tensor({positions.size(0) - 1, by_position_.size(1)}, positions.options());
}

void SlidingAttention::restart(const Tensor& steps) {
  kernels::copy_into(latest_, project(slice(steps, 0, 0, latest_.size(0)), /*with_bias=*/false));
}

// Keys and values side by side, after the queries if the window reads itself.
Tensor SlidingAttention::project(const Tensor& rows, bool with_bias) const {
  const int64_t first = reads_itself_ ? 0 : width_, count = 3 * width_ - first;
  const Tensor bias = with_bias ? slice(layer_.in_bias, 0, first, count) : Tensor();
  const Tensor projected = linear(rows, slice(layer_.in_weight, 0, first, count), bias);
  return folds_ ? fold(projected) : projected;
}

Tensor SlidingAttention::by_step(const Tensor& newest) {
  return runs_of(extended(latest_, project(newest, /*with_bias=*/false)), by_position_.size(0));
}

Tensor SlidingAttention::operator()(const Tensor& newest) {
  const auto qkv = split(by_step(newest) + by_position_, -1, {width_, width_, width_});
  return layer_.out(attention(qkv[0], qkv[1], qkv[2], {heads_}));
}

Tensor SlidingAttention::operator()(const Tensor& x, const Tensor& newest) {
  if (folds_) return read_folded(x, by_step(newest));
  const auto kv = split(by_step(newest) + by_position_, -1, {width_, width_});
  const Tensor q = linear(x, slice(layer_.in_weight, 0, 0, width_), slice(layer_.in_bias, 0, 0, width_));
  return layer_.out(attention(expand(q, q.shape().with(0, newest.size(0))), kv[0], kv[1], {heads_}));
}

// ---- A faster way, for a wide model and a short window.
//
// The weights of the queries and of the output can meet each step once, in place of every window's readers.
// In one head, with a reader x, a step's key k and value v, and the probabilities p:
//   (x Wq^T + bq) . k = x . (k Wq) + bq . k
//   (sum p v) Wo^T    = sum p (v Wo^T)
// The price is that each head works at the full width D.

// [m, 2 D] becomes [m, heads * (2 D + 1)]: k Wq, v Wo^T and bq . k for each head.
Tensor SlidingAttention::fold(const Tensor& keys_and_values) const {
  const int64_t head_width = width_ / heads_;
  const Tensor wq = reshape(slice(layer_.in_weight, 0, 0, width_), {heads_, head_width, width_});
  const Tensor bq = reshape(slice(layer_.in_bias, 0, 0, width_), {heads_, head_width, 1});
  const Tensor wo = reshape(transpose(layer_.out.weight, 0, 1), {heads_, head_width, width_});
  const auto kv = split(split_heads(keys_and_values, 2 * heads_), 0, {heads_, heads_});
  const Tensor folded = concat({matmul(kv[0], wq), matmul(kv[1], wo), matmul(kv[0], bq)}, -1);
  return reshape(transpose(folded, 0, 1), {folded.size(1), heads_ * folded.size(2)});
}

// The steps' share and the positions' stay apart, since adding them would cost more than two products do.
Tensor SlidingAttention::read_folded(const Tensor& x, const Tensor& of_steps) const {
  const int64_t windows = of_steps.size(0), length = of_steps.size(1), rows = length * heads_;
  const std::vector<int64_t> parts = {width_, width_, 1};
  const auto steps = split(reshape(of_steps, {windows, rows, 2 * width_ + 1}), -1, parts);
  const auto positions = split(reshape(by_position_, {rows, 2 * width_ + 1}), -1, parts);

  const Tensor offsets = transpose(steps[2] + positions[2], 1, 2);
  const Tensor scores = matmul(x, transpose(steps[0], 1, 2)) + linear(x, positions[0]) + offsets;
  const Tensor by_head = reshape(scores / std::sqrt(width_ / heads_), {windows, x.size(1), length, heads_});
  const Tensor p = reshape(softmax(by_head, 2), scores.shape());  // [n, readers, L heads]
  return matmul(p, steps[1]) + linear(p, transpose(positions[1], 0, 1), layer_.out.bias);
}

}  // namespace fg::hat
