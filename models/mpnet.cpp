#include "models/mpnet.h"

#include <cmath>

namespace fg {
namespace {

constexpr int64_t kFirstPosition = 2;  // 1 is for padding
constexpr int64_t kBuckets = 32;

// [N, N]. Keys before and after the query have 16 buckets each: one for each distance under 8, and the rest
// spread logarithmically up to 128.
Tensor distance_buckets(int64_t count, Options options) {
  std::vector<double> buckets;
  for (int64_t query = 0; query < count; ++query) {
    for (int64_t key = 0; key < count; ++key) {
      const auto distance = static_cast<double>(std::abs(key - query));
      const double bucket =
          distance < 8 ? distance : std::min(15.0, 8 + std::floor(2 * std::log2(distance / 8)));
      buckets.push_back(bucket + (key > query ? 16 : 0));
    }
  }
  return from_values({count, count}, buckets, options);
}

}  // namespace

Tensor Mpnet::operator()(const Tensor& tokens) const {
  const int64_t count = tokens.size(1);
  const Tensor by_pair = gather(distance_bias, distance_buckets(count, tokens.options()));  // [N, N, H]
  const Tensor score_bias = transpose(transpose(by_pair, 0, 2), 1, 2);                      // [H, N, N]
  Tensor x = norm(gather(words, tokens) + slice(positions, 0, kFirstPosition, count));
  for (const MpnetLayer& layer : layers) x = layer(x, score_bias);
  return reshape(mean(x, 1), {x.size(0), x.size(2)});
}

Tensor MpnetLayer::operator()(Tensor x, const Tensor& score_bias) const {
  const int64_t heads = score_bias.size(0);
  const Tensor scores = head_scores(split_heads(query(x), heads), split_heads(key(x), heads)) + score_bias;
  const Tensor attended = matmul(softmax(scores), split_heads(value(x), heads));  // [B, H, N, e]
  x = norm1(x + out(reshape(transpose(attended, 1, 2), x.shape())));
  return norm2(x + down(gelu(up(x))));
}

MpnetLayer::MpnetLayer(const MpnetConfig& config)
    : query(config.width, config.width),
      key(config.width, config.width),
      value(config.width, config.width),
      out(config.width, config.width),
      up(config.width, config.ffn_width),
      down(config.ffn_width, config.width),
      norm1(config.width, config.epsilon),
      norm2(config.width, config.epsilon) {}

Mpnet::Mpnet(const MpnetConfig& config)
    : words(parameter(zeros({config.vocabulary, config.width}))),
      positions(parameter(zeros({config.positions, config.width}))),
      distance_bias(parameter(zeros({kBuckets, config.heads}))),
      norm(config.width, config.epsilon) {
  for (int64_t i = 0; i < config.depth; ++i) layers.emplace_back(config);
}

void MpnetLayer::list(Members& members) {
  members.add("attention.attn.q", query);
  members.add("attention.attn.k", key);
  members.add("attention.attn.v", value);
  members.add("attention.attn.o", out);
  members.add("attention.LayerNorm", norm1);
  members.add("intermediate.dense", up);
  members.add("output.dense", down);
  members.add("output.LayerNorm", norm2);
}

void Mpnet::list(Members& members) {
  members.add("embeddings.word_embeddings.weight", words);
  members.add("embeddings.position_embeddings.weight", positions);
  members.add("embeddings.LayerNorm", norm);
  members.add("encoder.relative_attention_bias.weight", distance_bias);
  members.add("encoder.layer", layers);
}

}  // namespace fg
