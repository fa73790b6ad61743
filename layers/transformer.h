// The transformer of Vaswani et al. (2017): LayerNorm after each residual sum, here with GELU.
// Tokens are [batch, count, width]. Nothing is masked, unless an attention's options.causal is set.
#pragma once

#include "layers/basic.h"

namespace fg {

// Internal. A memory [B, M, width] as one attention layer has projected it: [B, M, 2 width].
struct KeysAndValues {
  Tensor side_by_side;
};

struct MultiHeadAttention : Module {
  MultiHeadAttention(int64_t width, int64_t heads, double dropout = 0);
  Tensor operator()(const Tensor& x) const;                        // x reads itself
  Tensor operator()(const Tensor& x, const Tensor& memory) const;  // x reads the memory
  void list(Members& members) override;

  // Internal. One sample reads itself, with `batch` draws of dropout.
  Tensor repeated(const Tensor& x, int64_t batch) const;
  // Internal. Reading a memory in two halves, so that its projection can be kept.
  KeysAndValues project(const Tensor& memory, bool with_bias = true) const;
  Tensor operator()(const Tensor& x, const KeysAndValues& memory) const;

  Tensor in_weight, in_bias;  // [3 width, width], [3 width]: queries, keys, values
  Linear out;
  AttentionOptions options;

 private:
  Tensor attend(const Tensor& q, const Tensor& k, const Tensor& v) const;
};

struct TransformerOptions {
  int64_t width, heads, ffn_width;
  double dropout = 0;
};

struct EncoderLayer : Module {
  explicit EncoderLayer(const TransformerOptions& options);
  Tensor operator()(Tensor x) const;
  void list(Members& members) override;

  MultiHeadAttention self_attention;
  Linear linear1, linear2;
  LayerNorm norm1, norm2;
  Dropout drop;
};

// x may be one sample for a whole batch of memories.
// It then stays one until dropout or a memory tells them apart.
struct DecoderLayer : Module {
  explicit DecoderLayer(const TransformerOptions& options);
  Tensor operator()(Tensor x, const Tensor& memory) const;
  Tensor operator()(Tensor x, const KeysAndValues& memory) const;
  void list(Members& members) override;

  MultiHeadAttention self_attention, cross_attention;
  Linear linear1, linear2;
  LayerNorm norm1, norm2, norm3;
  Dropout drop;

 private:
  template <class Memory>
  Tensor read(Tensor x, const Memory& memory, int64_t batch) const;
};

// Layers in a row, and perhaps a closing LayerNorm. As in PyTorch, they start as copies of one layer.
template <class Layer>
struct Stack : Module {
  Stack(const TransformerOptions& options, int64_t depth, bool closing_norm) {
    const Layer drawn(options);
    for (int64_t i = 0; i < depth; ++i) layers.push_back(cloned(drawn));
    if (closing_norm) norm.emplace(options.width);
  }

  // An encoder takes tokens, and a decoder tokens and a memory.
  template <class... Memory>
  Tensor operator()(Tensor x, const Memory&... memory) const {
    for (const Layer& layer : layers) x = through(layer, x, memory...);
    return norm ? (*norm)(x) : x;
  }

  void list(Members& members) override {
    members.add("layers", layers);
    members.add("norm", norm);
  }

  std::vector<Layer> layers;
  std::optional<LayerNorm> norm;
};

using Encoder = Stack<EncoderLayer>;
using Decoder = Stack<DecoderLayer>;

}  // namespace fg
