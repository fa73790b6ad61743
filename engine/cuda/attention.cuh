// What the three versions of attention share.
#pragma once

#include "engine/cuda/panel.cuh"
#include "engine/kernels.h"

namespace fg::FG_GPU {

template <class T>
struct Heads {
  explicit Heads(const AttentionInputs& in)
      : q(read_strided<T>(in.q), in.q),
        k(read_strided<T>(in.k), in.k),
        v(read_strided<T>(in.v), in.v),
        mask(read_strided<T>(in.mask), in.mask),
        count(in.heads),
        queries(in.q.size(1)),
        keys(in.k.size(1)),
        scale(T(in.scale())),
        causal(in.causal),
        drop(in.drop),
        random(in.key) {}

  // What softmax is given for the product of this query and key.
  __device__ T score(int64_t head, int64_t query, int64_t key, T product) const {
    if (query >= queries || key >= keys || (causal && key > query)) return -INFINITY;
    return scale * product + (mask.defined ? mask[head](query, key) : T(0));
  }
  __device__ T keep(int64_t head, int64_t query, int64_t key) const {
    return drop.acts() ? drop(T(1), random.word(head / count, (head % count * queries + query) * keys + key))
                       : T(1);
  }

  ReadMatrices<T> q, k, v;
  ScoreMatrices<const T*> mask;
  int64_t count, queries, keys;
  T scale;
  bool causal;
  fn::Drop drop;
  RandomKey random;
};

// Heads::score and keep for a thread that stays with one query, and so finds its place only once.
template <class T>
struct ScoreRow {
  __device__ ScoreRow(const Heads<T>& in, int64_t head, int64_t query)
      : in(in),
        exists(query < in.queries),
        index(head * in.queries + query),
        visible(!exists                        ? 0
                : in.causal && query < in.keys ? query + 1
                                               : in.keys),
        sample(head / in.count),
        first_element((head % in.count * in.queries + query) * in.keys),
        mask(in.mask.defined ? in.mask[head].row(query) : nullptr) {}

  __device__ T score(int64_t key, T product) const {
    if (key >= visible) return -INFINITY;
    return in.scale * product + (mask != nullptr ? mask[key * in.mask.first.col_stride] : T(0));
  }

  __device__ T keep(int64_t key) const {
    return in.drop.acts() ? in.drop(T(1), in.random.word(sample, first_element + key)) : T(1);
  }

  // The same for four keys. One draw gives four words, so these take one draw or two.
  __device__ Quad<T> keep_quad(int64_t key) const {
    Quad<T> factors = {{1, 1, 1, 1}};
    if (!in.drop.acts()) return factors;
    const int64_t first = first_element + key;
    for (int64_t quad = first / 4; 4 * quad < first + 4; ++quad) {
      const RandomWords drawn = in.random.words(sample, quad);
      const int offset = static_cast<int>(first - 4 * quad);
      for (int j = 0; j < 4; ++j) {
        for (int word = 0; word < 4; ++word) {  // a search, since registers cannot be indexed at run time
          if (word == offset + j) factors.value[j] = in.drop(T(1), drawn.word[word]);
        }
      }
    }
    return factors;
  }

  const Heads<T>& in;
  bool exists;
  int64_t index, visible;         // its place among the queries of all heads, and how many keys it may see
  int64_t sample, first_element;  // in dropout's random tensor
  const T* mask;
};

// All that is saved of one query's row:  P = exp(score - largest) * inverse_total
template <class T>
struct RowScale {
  T largest, inverse_total;
};

// While a query has seen no key, its largest score is minus infinity and its total is 0. Its P must be 0.
template <class T>
__device__ T finite_shift(T largest) {
  return largest == -INFINITY ? 0 : largest;
}
template <class T>
__device__ T inverse(T total) {
  return total == 0 ? 0 : 1 / total;
}

template <class T>
struct BackwardInputs {
  const RowScale<T>* saved;
  T* means;  // <dy, y> of each query, which the first kernel writes
  ReadMatrices<T> dy;
};

template <class T>
struct Gradients {
  Gradients(Tensor& of_scores, Tensor& of_q, Tensor& of_k, Tensor& of_v)
      : dscores(of_scores.defined() ? write<T>(of_scores) : nullptr),
        dq(write<T>(of_q), of_q),
        dk(write<T>(of_k), of_k),
        dv(write<T>(of_v), of_v) {}

  T* dscores;  // null unless the mask needs a gradient
  WriteMatrices<T> dq, dk, dv;
};

// In attention_small.cu.
bool has_small_heads(const AttentionInputs& in);
void small_attention(const AttentionInputs& in, Tensor* saved, Tensor& y);
void small_attention_backward(const AttentionInputs& in, const Tensor& p, const Tensor& dy,
                              const Gradients<float>& out);

// In attention_tensor_cores.cu. They return false if the precision, the head's width or the GPU rules them
// out.
bool attention_on_tensor_cores(const AttentionInputs& in, Tensor& scales, Tensor& y);
bool attention_backward_on_tensor_cores(const AttentionInputs& in, const BackwardInputs<float>& up,
                                        const Tensor& y, const Gradients<float>& out);

}  // namespace fg::FG_GPU
