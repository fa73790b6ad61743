#include "models/hat/network.h"

#include "engine/kernels.h"

namespace fg::hat {
namespace {

// `latest` followed by `rows`. `latest` then moves on to the end of that, in place.
Tensor extended(const Tensor& latest, const Tensor& rows) {
  Tensor all = concat({latest, rows}, 0);
  kernels::copy_into(latest, slice(all, 0, rows.size(0), latest.size(0)));
  return all;
}

// Each of `count` runs of `length` rows, one row apart: a view [count, length, width].
Tensor runs_of(const Tensor& rows, int64_t count, int64_t length) {
  return rows.view({count, length, rows.size(1)}, {rows.stride(0), rows.stride(0), rows.stride(1)});
}

// The keys and values, side by side, that a decoder layer makes of `rows`.
Tensor keys_and_values(const DecoderLayer& layer, const Tensor& rows, bool with_bias) {
  const int64_t width = rows.size(-1);
  const Tensor bias = with_bias ? slice(layer.cross_attention.in_bias, 0, width, 2 * width) : Tensor();
  return linear(rows, slice(layer.cross_attention.in_weight, 0, width, 2 * width), bias);
}

// DecoderLayer::operator(), on a memory whose keys and values are made already.
Tensor decode_with(const DecoderLayer& layer, Tensor x, const Tensor& memory) {
  const MultiHeadAttention& cross = layer.cross_attention;
  const int64_t width = x.size(2);
  const auto kv = split(memory, -1, {width, width});
  x = layer.norm1(x + layer.self_attention(x));
  const Tensor q = linear(x, slice(cross.in_weight, 0, 0, width), slice(cross.in_bias, 0, 0, width));
  const Tensor attended =
      attention(expand(q, q.shape().with(0, memory.size(0))), kv[0], kv[1], {cross.options.heads});
  x = layer.norm2(x + cross.out(attended));
  return layer.norm3(x + layer.linear2(gelu(layer.linear1(x))));
}

}  // namespace

SlidingNetwork::SlidingNetwork(Network network, int64_t ahead)
    : network_(std::move(network)), ahead_(std::min(ahead, network_.config.short_len)) {
  const NoGrad no_grad;
  const Config& config = network_.config;
  const Options options = network_.options();
  network_.set_training(false);
  reduced_ = Tensor({config.window() - 1, config.hidden_dim}, options);
  if (!network_.compressor) return;
  const Tensor positions =
      (*network_.history_positions)(zeros({1, config.history_len, config.hidden_dim}, options));
  for (const DecoderLayer& layer : network_.compressor->layers) {
    by_step_.emplace_back(Shape{config.history_len - 1, 2 * config.hidden_dim}, options);
    by_position_.push_back(keys_and_values(layer, positions, /*with_bias=*/true));
  }
}

void SlidingNetwork::restart(const Tensor& past) {
  const NoGrad no_grad;
  kernels::copy_into(reduced_, network_.reduce(past));
  for (size_t i = 0; i < by_step_.size(); ++i) {
    const DecoderLayer& layer = network_.compressor->layers[i];
    const Tensor steps = slice(reduced_, 0, 0, by_step_[i].size(0));
    kernels::copy_into(by_step_[i], keys_and_values(layer, steps, /*with_bias=*/false));
  }
  ready_ = Tensor({0, network_.config.history_tokens, network_.config.hidden_dim}, reduced_.options());
}

// Network::operator(), but for where `present` and `history_compressed` come from.
Output SlidingNetwork::operator()(const Tensor& rows) {
  const NoGrad no_grad;
  const Network& net = network_;
  const int64_t count = rows.size(0), length = net.config.short_len;
  const Tensor steps = extended(reduced_, net.reduce(rows));  // window i is steps i to i + H + S - 1
  const Tensor present = runs_of(slice(steps, 0, net.config.history_len, count + length - 1), count, length);
  Output out;
  out.short_encoded = net.encoder(net.positions(present));
  out.anchor_features = net.decoder(transpose(net.anchor_tokens, 0, 1), out.short_encoded);
  if (net.compressor) {
    out.history_compressed = next_compressed(steps, count);
    out.history_refined = net.refine(out.history_compressed, out.short_encoded);
    out.anchor_final = net.integrate(out);
  }
  const Tensor& anchors = net.compressor ? out.anchor_final : out.anchor_features;
  out.class_logits = net.classifier(anchors);
  out.regression = net.regressor(anchors);
  return out;
}

// Takes `count` from those that are ready. If they are too few, it first makes the rest and `ahead` more.
Tensor SlidingNetwork::next_compressed(const Tensor& steps, int64_t count) {
  if (const int64_t have = ready_.size(0); have < count) {
    const Tensor newest = slice(steps, 0, network_.config.history_len - 1 + have, count - have + ahead_);
    ready_ = concat({ready_, compress(newest)}, 0);
  }
  const auto parts = split(ready_, 0, {count, ready_.size(0) - count});
  ready_ = parts[1];
  return parts[0];
}

// Network::compress of the pasts that end at each of the `newest` steps.
Tensor SlidingNetwork::compress(const Tensor& newest) {
  const Decoder& compressor = *network_.compressor;
  Tensor x = transpose(network_.history_tokens, 0, 1);
  for (size_t i = 0; i < by_step_.size(); ++i) {
    const DecoderLayer& layer = compressor.layers[i];
    const Tensor rows = extended(by_step_[i], keys_and_values(layer, newest, /*with_bias=*/false));
    x = decode_with(layer, x, runs_of(rows, newest.size(0), network_.config.history_len) + by_position_[i]);
  }
  return compressor.norm ? (*compressor.norm)(x) : x;
}

}  // namespace fg::hat
