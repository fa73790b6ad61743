#include "layers/transformer.h"

#include <cmath>

#include "engine/random.h"

namespace fg {

namespace {

Tensor for_batch(const Tensor& x, int64_t batch) {
  return x.size(0) == 1 ? expand(x, x.shape().with(0, batch)) : x;
}

// Few queries that read a long memory m need not project it. In one head, with the probabilities P:
//   Q (m Wk^T + bk)^T = (Q Wk) m^T + a constant in each row, which softmax ignores
//   P (m Wv^T + bv)   = (P m) Wv^T + (P's row sums) bv, and only dropout moves those from 1
// The weights then meet N rows and not M, but each head works at the full width D.
Tensor attention_unprojected(const MultiHeadAttention& layer, const Tensor& x, const Tensor& memory) {
  const int64_t heads = layer.options.heads, width = x.size(2), head_width = width / heads;
  std::vector<int64_t> rows(1 + 2 * heads, head_width);  // Wq, each head's Wk, each head's Wv
  rows[0] = width;
  const auto weights = split(layer.in_weight, 0, rows), biases = split(layer.in_bias, 0, rows);

  auto parts = split(linear(x, weights[0], biases[0]), 2, std::vector(heads, head_width));
  for (int64_t h = 0; h < heads; ++h) parts[h] = linear(parts[h], transpose(weights[1 + h], 0, 1));
  const Tensor scores =
      matmul(concat(parts, 1), transpose(memory, 1, 2)) / std::sqrt(head_width);  // [B, H N, M]
  const double rate = layer.training() ? layer.options.dropout : 0;
  const Tensor p = dropout(softmax(scores), rate);

  const std::vector queries(heads, x.size(1));
  const auto read = split(matmul(p, memory), 1, queries), totals = split(sum(p, 2), 1, queries);
  for (int64_t h = 0; h < heads; ++h) {
    const Tensor &wv = weights[1 + heads + h], &bv = biases[1 + heads + h];
    parts[h] = rate > 0 ? linear(read[h], wv) + totals[h] * bv : linear(read[h], wv, bv);
  }
  return concat(parts, 2);
}

// Its small products count threefold, since they run slower. On a GPU its many launches would cost more.
bool unprojected_is_faster(const MultiHeadAttention& layer, const Tensor& x, const Tensor& memory) {
  const int64_t heads = layer.options.heads, width = layer.in_weight.size(1);
  const bool well_formed = x.rank() == 3 && memory.rank() == 3 && x.size(2) == width &&
                           memory.size(2) == width && (x.size(0) == 1 || x.size(0) == memory.size(0)) &&
                           heads > 0 && width % heads == 0;
  return well_formed && !layer.options.causal && on_host(x.device()) &&
         x.size(1) * (width + 3 * heads * memory.size(1)) < memory.size(1) * width;
}

}  // namespace

MultiHeadAttention::MultiHeadAttention(int64_t width, int64_t heads, double dropout)
    : in_bias(parameter(zeros({3 * width}))), out(width, width), options{heads, dropout} {
  const double bound = std::sqrt(6.0 / static_cast<double>(width + 3 * width));  // Glorot
  in_weight = parameter(uniform({3 * width, width}, -bound, bound));
  out.bias = parameter(zeros({width}));
}

Tensor MultiHeadAttention::operator()(const Tensor& x) const { return repeated(x, x.size(0)); }

Tensor MultiHeadAttention::repeated(const Tensor& x, int64_t batch) const {
  const int64_t width = in_weight.size(1);
  const auto qkv = split(for_batch(linear(x, in_weight, in_bias), batch), -1, {width, width, width});
  return attend(qkv[0], qkv[1], qkv[2]);
}

Tensor MultiHeadAttention::operator()(const Tensor& x, const Tensor& memory) const {
  if (unprojected_is_faster(*this, x, memory)) return out(attention_unprojected(*this, x, memory));
  const int64_t width = in_weight.size(1);
  const auto weights = split(in_weight, 0, {width, 2 * width}),
             biases = split(in_bias, 0, {width, 2 * width});
  const auto kv = split(linear(memory, weights[1], biases[1]), -1, {width, width});
  return attend(for_batch(linear(x, weights[0], biases[0]), memory.size(0)), kv[0], kv[1]);
}

// These two are the call above in halves.
// It stays whole, since one split is cheaper to walk back than two slices.
KeysAndValues MultiHeadAttention::project(const Tensor& memory, bool with_bias) const {
  const int64_t width = in_weight.size(1);
  return {linear(memory, slice(in_weight, 0, width, 2 * width),
                 with_bias ? slice(in_bias, 0, width, 2 * width) : Tensor())};
}

Tensor MultiHeadAttention::operator()(const Tensor& x, const KeysAndValues& memory) const {
  const int64_t width = in_weight.size(1);
  const auto kv = split(memory.side_by_side, -1, {width, width});
  const Tensor q = linear(x, slice(in_weight, 0, 0, width), slice(in_bias, 0, 0, width));
  return attend(for_batch(q, kv[0].size(0)), kv[0], kv[1]);
}

Tensor MultiHeadAttention::attend(const Tensor& q, const Tensor& k, const Tensor& v) const {
  AttentionOptions now = options;
  if (!training()) now.dropout = 0;
  return out(attention(q, k, v, now));
}

void MultiHeadAttention::list(Members& members) {
  members.add("in_proj_weight", in_weight);
  members.add("in_proj_bias", in_bias);
  members.add("out_proj", out);
}

EncoderLayer::EncoderLayer(const TransformerOptions& options)
    : self_attention(options.width, options.heads, options.dropout),
      linear1(options.width, options.ffn_width),
      linear2(options.ffn_width, options.width),
      norm1(options.width),
      norm2(options.width),
      drop(options.dropout) {}

Tensor EncoderLayer::operator()(Tensor x) const {
  x = norm1(x + drop(self_attention(x)));
  return norm2(x + drop(linear2(drop(gelu(linear1(x))))));
}

void EncoderLayer::list(Members& members) {
  members.add("self_attn", self_attention);
  members.add("linear1", linear1);
  members.add("linear2", linear2);
  members.add("norm1", norm1);
  members.add("norm2", norm2);
  members.add("dropout", drop);
}

DecoderLayer::DecoderLayer(const TransformerOptions& options)
    : self_attention(options.width, options.heads, options.dropout),
      cross_attention(options.width, options.heads, options.dropout),
      linear1(options.width, options.ffn_width),
      linear2(options.ffn_width, options.width),
      norm1(options.width),
      norm2(options.width),
      norm3(options.width),
      drop(options.dropout) {}

template <class Memory>
Tensor DecoderLayer::read(Tensor x, const Memory& memory, int64_t batch) const {
  x = norm1(x + drop(self_attention.repeated(x, training() ? batch : x.size(0))));
  x = norm2(x + drop(cross_attention(x, memory)));
  return norm3(x + drop(linear2(drop(gelu(linear1(x))))));
}

Tensor DecoderLayer::operator()(Tensor x, const Tensor& memory) const {
  return read(std::move(x), memory, memory.size(0));
}

Tensor DecoderLayer::operator()(Tensor x, const KeysAndValues& memory) const {
  return read(std::move(x), memory, memory.side_by_side.size(0));
}

void DecoderLayer::list(Members& members) {
  members.add("self_attn", self_attention);
  members.add("multihead_attn", cross_attention);
  members.add("linear1", linear1);
  members.add("linear2", linear2);
  members.add("norm1", norm1);
  members.add("norm2", norm2);
  members.add("norm3", norm3);
  members.add("dropout", drop);
}

}  // namespace fg
