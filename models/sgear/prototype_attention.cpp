#include "models/sgear/network.h"

#include "layers/table.h"

namespace fg::sgear {
namespace {

Tensor nearest_prototypes(const Tensor& x, const Tensor& prototypes, int64_t count) {
  return top_k(cosine(stop_gradient(x), stop_gradient(prototypes)), count);
}

}  // namespace

PrototypeAttention::Result PrototypeAttention::operator()(const Tensor& cls, const Tensor& context,
                                                          const Tensor& prototypes) const {
  return config.released() ? as_released(cls, context, prototypes) : as_in_paper(cls, prototypes);
}

// Equations 4 to 7, with the class tokens C and their nearest prototypes R:
//   p = (gate softmax(C R^T / d) + (1 - gate) Delta) R
//   Delta[i, j] = u[j - i] if j >= i, else u[T - 1 + i - j]
// With k prototypes a frame, they share that frame's column of Delta.
PrototypeAttention::Result PrototypeAttention::as_in_paper(const Tensor& cls,
                                                           const Tensor& prototypes) const {
  const int64_t frames = config.num_frames, k = config.pa_k;
  // <lab 10 attention>
  const Tensor index = reshape(nearest_prototypes(cls, prototypes, k), {cls.size(0), frames * k});
  const Tensor chosen = gather(prototypes, index);  // [B, T k, d]
  const Tensor lags = table_of(frames, frames * k, index.options(), [=](int64_t i, int64_t slot) {
    return slot / k >= i ? slot / k - i : frames - 1 + i - slot / k;
  });
  const Tensor by_content = softmax(matmul(cls, transpose(chosen, 1, 2)) / static_cast<double>(config.dim));
  const Tensor by_order = gather(order_weights, lags) / static_cast<double>(k);
  return {matmul(blend(gate, by_content, by_order), chosen), index};
  // </lab>
}

// The T prototypes nearest to the clip's mean are the queries, and the context gives the keys.
PrototypeAttention::Result PrototypeAttention::as_released(const Tensor& cls, const Tensor& context,
                                                           const Tensor& prototypes) const {
  const int64_t frames = config.num_frames, heads = config.heads();
  // A fault: the clips' lists are dealt across the batch, so a clip is right only in a batch of its own.
  const Tensor nearest = nearest_prototypes(mean(cls, 1), prototypes, frames);
  const Tensor index = transpose(reshape(nearest, {frames, cls.size(0)}), 0, 1);
  const Tensor chosen = split_heads(gather(stop_gradient(prototypes), index), heads);  // [B, H, T, e]

  const Tensor distances =
      table_of(frames, frames, index.options(), [](int64_t i, int64_t j) { return std::abs(i - j); });
  const Tensor angles = transpose(gather(transpose(order_weights, 0, 1), distances), 0, 2);  // [H, T, T]
  const Tensor uses_cos =
      table_of(heads, 1, cls.options(), [](int64_t h, int64_t) { return h / 3 == 0 || h / 3 == 2; });
  const Tensor by_order = blend(reshape(uses_cos, {heads, 1, 1}), cos(angles), sin(angles));
  const Tensor by_content = softmax(head_scores(chosen, split_heads(context, heads)));

  // A fault: [B, H, T, e] is read as [B, T, d].
  const Tensor attended = matmul(blend(sigmoid(gate), by_content, by_order), chosen);
  return {(*proj)(reshape(attended, cls.shape())), index};
}

PrototypeAttention::PrototypeAttention(const Config& config)
    : config(config), gate(parameter(full({1}, 0.5))) {
  const int64_t frames = config.num_frames;
  order_weights = parameter(config.released() ? full({config.heads(), frames}, 0.5)
                                              : full({2 * frames - 1}, 1.0 / static_cast<double>(frames)));
  if (config.released()) proj.emplace(config.dim, config.dim, kWithBias);
}

void PrototypeAttention::list(Members& members) {
  members.add("gate", gate);
  members.add("tpl_weights", order_weights);
  members.add("proj", proj);
}

}  // namespace fg::sgear
