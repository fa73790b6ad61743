#include "models/gpt2.h"

#include <cmath>

#include "engine/random.h"
#include "layers/table.h"

namespace fg {

Tensor Gpt2::operator()(const Tensor& tokens, std::vector<KeyValueCache>* caches) const {
  const int64_t seen = caches && caches->at(0).keys.defined() ? caches->at(0).keys.size(1) : 0;
  if (tokens.rank() != 2 || seen + tokens.size(1) > config.positions) {
    throw ShapeError("gpt2: tokens must be [B, at most ", config.positions - seen, "], not ", tokens.shape());
  }
  Tensor x = drop(embed(tokens, seen));  // [B, N, D]
  for (size_t i = 0; i < blocks.size(); ++i) x = blocks[i](x, caches ? &caches->at(i) : nullptr);
  return norm(x);
}

// Each token's row of `words`, plus the row of its position. The first position is `seen`.
Tensor Gpt2::embed(const Tensor& tokens, int64_t seen) const {
  // <lab 12 embed>
  return words(tokens) + slice(positions.weight, 0, seen, tokens.size(1));
  // </lab>
}

// The table of words serves as the output layer too: a token's logit is its row times the hidden state.
Tensor Gpt2::logits(const Tensor& hidden) const { return linear(hidden, words.weight); }

Tensor Gpt2::loss(const Tensor& tokens) const {
  // <lab 12 loss>
  const int64_t count = tokens.size(1) - 1;
  const Tensor hidden = (*this)(slice(tokens, 1, 0, count));
  return mean(cross_entropy(logits(hidden), slice(tokens, 1, 1, count)));
  // </lab>
}

Tensor causal_mask(int64_t count, int64_t seen, Options options) {
  // <lab 12 mask>
  const auto entry = [&](int64_t query, int64_t key) { return key > seen + query ? -INFINITY : 0; };
  return table_of(count, seen + count, options, entry);
  // </lab>
}

void KeyValueCache::append(const Tensor& new_keys, const Tensor& new_values) {
  // <lab 12 cache>
  keys = keys.defined() ? concat({keys, new_keys}, 1) : new_keys;
  values = values.defined() ? concat({values, new_values}, 1) : new_values;
  // </lab>
}

// No token sees a later one. So its keys and values never change, and need be made only once.
Tensor CachedAttention::operator()(const Tensor& x, KeyValueCache* cache) const {
  if (cache == nullptr) return SelfAttention::operator()(x);
  const auto parts = split(qkv(x), -1, {options.width, options.width, options.width});
  cache->append(parts[1], parts[2]);
  const Tensor mask = causal_mask(x.size(1), cache->keys.size(1) - x.size(1), x.options());
  const double rate = training() ? options.dropout : 0;
  return proj(attention(parts[0], cache->keys, cache->values,
                        {.heads = options.heads, .dropout = rate, .mask = mask}));
}

Tensor sample(const Tensor& logits, double temperature) {
  // <lab 12 sample>
  return temperature > 0 ? multinomial(softmax(logits / temperature)) : argmax(logits, -1);
  // </lab>
}

Tensor Gpt2::generate(const Tensor& prompt, int64_t count, double temperature) const {
  // <lab 12 generate>
  const NoGrad no_grad;
  std::vector<KeyValueCache> caches(blocks.size());
  std::vector<Tensor> parts = {prompt};
  for (int64_t i = 0; i < count; ++i) {
    const Tensor hidden = (*this)(parts.back(), &caches);
    const Tensor last = squeeze(slice(hidden, 1, hidden.size(1) - 1, 1), 1);  // [B, D]
    parts.push_back(sample(logits(last), temperature));
  }
  return concat(parts, 1);
  // </lab>
}

Gpt2::Gpt2(const Gpt2Config& config) : config(config) {
  assign(words.weight, 0.02 * words.weight.detach());
  assign(positions.weight, 0.02 * positions.weight.detach());
  const BlockOptions block = gpt2_block(config.width, config.heads, config.depth, config.dropout);
  for (int64_t i = 0; i < config.depth; ++i) blocks.emplace_back(CachedAttention(block), block);
}

void Gpt2::list(Members& members) {
  members.add("wte", words);
  members.add("wpe", positions);
  members.add("h", blocks);
  members.add("ln_f", norm);
  members.add("dropout", drop);
}

}  // namespace fg
