#include "models/hat/sliding.h"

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

}  // namespace

SlidingNetwork::SlidingNetwork(Network network, int64_t ahead)
    : network_(std::move(network)), ahead_(std::min(ahead, network_.config.short_len)) {
  const NoGrad no_grad;
  const Config& config = network_.config;
  const Options options = network_.options();
  network_.set_training(false);
  reduced_ = Tensor({config.window() - 1, config.hidden_dim}, options);
  if (!network_.history) return;
  const Tensor positions =
      network_.history->positions(zeros({1, config.history_len, config.hidden_dim}, options));
  for (const DecoderLayer& layer : network_.history->compressor.layers) {
    projected_.emplace_back(Shape{config.history_len - 1, 2 * config.hidden_dim}, options);
    positional_.push_back(layer.cross_attention.project(positions).side_by_side);
  }
}

void SlidingNetwork::restart(const Tensor& past) {
  const NoGrad no_grad;
  kernels::copy_into(reduced_, network_.reduce(past));
  for (size_t i = 0; i < projected_.size(); ++i) {
    const MultiHeadAttention& attention = network_.history->compressor.layers[i].cross_attention;
    kernels::copy_into(
        projected_[i],
        attention.project(slice(reduced_, 0, 0, projected_[i].size(0)), /*with_bias=*/false).side_by_side);
  }
  ready_ = Tensor({0, network_.config.history_tokens, network_.config.hidden_dim}, reduced_.options());
}

Output SlidingNetwork::operator()(const Tensor& rows) {
  const NoGrad no_grad;
  const int64_t count = rows.size(0), past = network_.config.history_len, present = network_.config.short_len;
  const Tensor steps = extended(reduced_, network_.reduce(rows));  // window i is steps i to i + H + S - 1
  Tensor summary;
  if (network_.history) {
    if (const int64_t have = ready_.size(0); have < count) {
      ready_ = concat({ready_, summaries(slice(steps, 0, past - 1 + have, count - have + ahead_))}, 0);
    }
    summary = slice(ready_, 0, 0, count);
    ready_ = slice(ready_, 0, count, ready_.size(0) - count);
  }
  const Tensor presents = runs_of(slice(steps, 0, past, count + present - 1), count, present);
  return network_.conclude(network_.read_present(presents), summary);
}

// HistoryUnit::compress of the pasts that end at each of `steps`.
Tensor SlidingNetwork::summaries(const Tensor& steps) {
  const Decoder& compressor = network_.history->compressor;
  Tensor x = transpose(network_.history->tokens, 0, 1);
  for (size_t i = 0; i < projected_.size(); ++i) {
    const DecoderLayer& layer = compressor.layers[i];
    const Tensor by_step =
        extended(projected_[i], layer.cross_attention.project(steps, /*with_bias=*/false).side_by_side);
    x = layer(x,
              KeysAndValues{runs_of(by_step, steps.size(0), network_.config.history_len) + positional_[i]});
  }
  return compressor.norm ? (*compressor.norm)(x) : x;
}

}  // namespace fg::hat
