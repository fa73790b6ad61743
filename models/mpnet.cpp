#include "models/mpnet.h"

#include <cmath>

#include "layers/table.h"

namespace fg {
namespace {

constexpr int64_t kFirstPosition = 2;  // 1 is for padding
constexpr int64_t kBuckets = 32;

// Keys before and after the query have 16 buckets each: one for each distance under 8, and the rest spread
// logarithmically up to 128.
double distance_bucket(int64_t query, int64_t key) {
  const auto distance = static_cast<double>(std::abs(key - query));
  const double bucket = distance < 8 ? distance : std::min(15.0, 8 + std::floor(2 * std::log2(distance / 8)));
  return key > query ? 16 + bucket : bucket;
}

}  // namespace

Tensor Mpnet::operator()(const Tensor& tokens) const {
  const int64_t count = tokens.size(1);
  const Tensor buckets = table_of(count, count, tokens.options(), distance_bucket);
  const Tensor score_bias = permute(gather(distance_bias, buckets), {2, 0, 1});  // [H, N, N]
  Tensor x = norm(gather(words, tokens) + slice(positions, 0, kFirstPosition, count));
  for (const MpnetLayer& layer : layers) x = layer(x, score_bias);
  return reshape(mean(x, 1), {x.size(0), x.size(2)});
}

Tensor MpnetLayer::operator()(Tensor x, const Tensor& score_bias) const {
  const Tensor attended =
      attention(query(x), key(x), value(x), {.heads = score_bias.size(0), .mask = score_bias});
  x = norm1(x + out(attended));
  return norm2(x + down(gelu(up(x))));
}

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
