// GPT-2 (Radford et al., 2019), under the names of Hugging Face's checkpoints.
//
// B texts of N tokens, width D, a vocabulary of V.
#pragma once

#include "layers/pre_norm.h"

namespace fg {

struct Gpt2Config {
  int64_t vocabulary = 50257, positions = 1024, width = 768, depth = 12, heads = 12;
  double dropout = 0;
};

// One block's keys and values of the tokens so far, each [B, seen, D].
struct KeyValueCache {
  void append(const Tensor& new_keys, const Tensor& new_values);

  Tensor keys, values;  // undefined at first
};

// To be added to the scores of `count` tokens that follow `seen` others: [count, seen + count].
Tensor causal_mask(int64_t count, int64_t seen, Options options);

struct CachedAttention : SelfAttention {
  using SelfAttention::SelfAttention;
  Tensor operator()(const Tensor& x, KeyValueCache* cache) const;
};

struct Gpt2 : Module {
  explicit Gpt2(const Gpt2Config& config);

  // Tokens [B, N] to hidden states [B, N, D]. With a cache for each block, they follow those that it holds.
  Tensor operator()(const Tensor& tokens, std::vector<KeyValueCache>* caches = nullptr) const;
  Tensor embed(const Tensor& tokens, int64_t seen) const;
  Tensor logits(const Tensor& hidden) const;  // [..., D] to [..., V]
  Tensor loss(const Tensor& tokens) const;    // the mean, over [B, N + 1], of guessing each from those before

  // The prompt [B, N], and `count` tokens more.
  Tensor generate(const Tensor& prompt, int64_t count, double temperature) const;
  void list(Members& members) override;

  Gpt2Config config;
  Embedding words{config.vocabulary, config.width}, positions{config.positions, config.width};
  std::vector<PreNormBlock<CachedAttention>> blocks;
  LayerNorm norm{config.width};
  Dropout drop{config.dropout};
};

// Logits [..., V] to a token [..., 1], drawn from softmax(logits / temperature). At 0 it is the likeliest.
Tensor sample(const Tensor& logits, double temperature);

}  // namespace fg
