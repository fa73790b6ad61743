// The maths is derived beside attention in autograd/fused_ops.cpp. Both versions take one head of one sample
// at a time, so that its scores stay in the cache from product to product, and save P for the backward pass.
#include "engine/cpu/gemm.h"
#include "engine/cpu/parallel.h"
#include "engine/cpu/random.h"
#include "engine/cpu/softmax.h"
#include "engine/cpu/vector_math.h"

namespace fg::cpu {
namespace {

template <class T>
struct Head {
  Head(const AttentionInputs& in, int64_t index)
      : q(read_matrices<T>(in.q).head(index, in.heads)),
        k(read_matrices<T>(in.k).head(index, in.heads)),
        v(read_matrices<T>(in.v).head(index, in.heads)),
        mask(ScoreMatrices(in.mask.defined() ? in.mask.data<T>() : nullptr, in.mask)[index]),
        sample(index / in.heads),
        first_element(index % in.heads * q.rows * k.rows) {}

  ReadMatrix<T> q, k, v;
  ReadMatrix<T> mask;             // [N, M]. Its data is null if there is none
  int64_t sample, first_element;  // in dropout's random tensor
};

// This thread's buffer for one head's scores.
template <class T>
WriteMatrix<T> scratch(int64_t rows, int64_t cols) {
  thread_local std::vector<T> buffer;
  if (std::ssize(buffer) < rows * cols) buffer.resize(rows * cols);
  return {buffer.data(), rows, cols, cols, 1};
}

template <class T>
void copy_matrix(WriteMatrix<T> from, WriteMatrix<T> to) {
  for (int64_t i = 0; i < to.rows; ++i) {
    for (int64_t j = 0; j < to.cols; ++j) to(i, j) = from(i, j);
  }
}

// ---- Plain

// out = x * keep, both [N, M]
template <class T>
void drop_plain(const AttentionInputs& in, const Head<T>& head, const T* x, WriteMatrix<T> out) {
  for (int64_t i = 0; i < out.rows * out.cols; ++i) {
    out.data[i] = in.drop(x[i], in.key.word(head.sample, head.first_element + i));
  }
}

// Turns row i of Q K^T into row i of P.
template <class T>
void masked_softmax_plain(const AttentionInputs& in, const Head<T>& head, int64_t i, T* row) {
  const int64_t keys = head.k.rows;
  if (head.mask.data == nullptr) return softmax_row_plain(keys, T(in.scale()), row, row);
  for (int64_t j = 0; j < keys; ++j) row[j] = T(in.scale()) * row[j] + head.mask(i, j);
  if (std::count(row, row + keys, -INFINITY) < keys) return softmax_row_plain(keys, T(1), row, row);
  std::fill_n(row, keys, 0);  // the query sees no key
}

template <class T>
void forward_plain(const AttentionInputs& in, const Head<T>& head, WriteMatrix<T> p, WriteMatrix<T> y) {
  // <lab 7 attention>
  multiply_plain<T>(head.q, head.k.transposed(), nullptr, p);
  for (int64_t i = 0; i < p.rows; ++i) {
    for (int64_t j = i + 1; in.causal && j < p.cols; ++j) p(i, j) = -INFINITY;
    masked_softmax_plain(in, head, i, p.row(i));
  }
  const WriteMatrix<T> dropped = scratch<T>(p.rows, p.cols);
  drop_plain(in, head, p.data, dropped);
  multiply_plain<T>(read_only(dropped), head.v, nullptr, y);
  // </lab>
}

// It leaves dS in the scratch buffer.
template <class T>
void backward_plain(const AttentionInputs& in, const Head<T>& head, ReadMatrix<T> p, ReadMatrix<T> dy,
                    WriteMatrix<T> dq, WriteMatrix<T> dk, WriteMatrix<T> dv) {
  const WriteMatrix<T> s = scratch<T>(p.rows, p.cols);  // P * keep, then dP, then dS
                                                        // <lab 7 attention_backward>
  drop_plain(in, head, p.data, s);
  multiply_plain<T>(read_only(s).transposed(), dy, nullptr, dv);
  multiply_plain<T>(dy, head.v.transposed(), nullptr, s);
  drop_plain(in, head, s.data, s);
  for (int64_t i = 0; i < p.rows; ++i) {
    softmax_row_backward_plain(p.cols, T(in.scale()), p.row(i), s.row(i), s.row(i));
  }
  multiply_plain<T>(read_only(s), head.k, nullptr, dq);
  multiply_plain<T>(read_only(s).transposed(), head.q, nullptr, dk);
  // </lab>
}

// ---- Tuned. Scores are transposed, [M, N], with N padded to whole groups of queries. Each vector lane then
// has a query of its own, and softmax needs no sums across lanes however few the keys are. The padding's
// lanes hold anything, and no product reads them.
// A probability is never negative, so its sign can say that it was dropped.

constexpr int64_t kGroup = 8;

int64_t padded(int64_t queries) { return ceil_div(queries, kGroup) * kGroup; }

// Calls body(lane, at) for each score of a group of queries.
template <class Body>
void for_group(int64_t first, int64_t keys, int64_t pitch, const Body& body) {
  for (int64_t key = 0; key < keys; ++key) {
#pragma omp simd
    for (int64_t lane = 0; lane < kGroup; ++lane) body(lane, key * pitch + first + lane);
  }
}

template <class T>
void softmax_columns(WriteMatrix<T> p, T scale) {
  for (int64_t first = 0; first < p.cols; first += kGroup) {
    T largest[kGroup], total[kGroup] = {};
    T* s = p.data;
    std::fill_n(largest, kGroup, -INFINITY);
    for_group(first, p.rows, p.cols, [&](int64_t lane, int64_t at) {
      largest[lane] = s[at] > largest[lane] ? s[at] : largest[lane];
    });
    std::replace(largest, largest + kGroup, T(-INFINITY),
                 T(0));  // a query that sees no key then has the total 0
    for_group(first, p.rows, p.cols, [&](int64_t lane, int64_t at) {
      s[at] = VectorMath::exp(scale * (s[at] - largest[lane]));
      total[lane] += s[at];
    });
    for (T& sum : total) sum = sum == 0 ? 0 : 1 / sum;
    for_group(first, p.rows, p.cols, [&](int64_t lane, int64_t at) { s[at] *= total[lane]; });
  }
}

template <class T>
void mark_dropped(const AttentionInputs& in, const Head<T>& head, WriteMatrix<T> p) {
  const int64_t end = head.first_element + head.q.rows * p.rows;
  uint32_t words[kRandomChunk];
  int64_t query = 0, key = 0;
  for (int64_t first = head.first_element / 4 * 4; first < end; first += kRandomChunk) {
    const int64_t count = std::min(kRandomChunk, end - first);
    draw_words(in.key, head.sample, first / 4, count, words);
    for (int64_t i = std::max<int64_t>(head.first_element - first, 0); i < count;) {
      const int64_t run = std::min(count - i, p.rows - key);
      for (int64_t j = 0; j < run; ++j) {
        p.row(key + j)[query] *= T(1 - 2 * (words[i + j] < in.drop.threshold));
      }
      i += run;
      key += run;
      if (key < p.rows) continue;
      key = 0;
      ++query;
    }
  }
}

// P * keep, in the scratch buffer if anything was dropped.
template <class T>
ReadMatrix<T> dropped(const AttentionInputs& in, ReadMatrix<T> p) {
  if (!in.drop.acts()) return p;
  const WriteMatrix<T> out = scratch<T>(p.rows, p.cols);
  vectorised([=, scale = T(in.drop.scale)] {
#pragma omp simd
    for (int64_t i = 0; i < p.rows * p.cols; ++i) out.data[i] = p.data[i] < 0 ? 0 : scale * p.data[i];
  });
  return read_only(out);
}

template <class T>
void forward_tuned(const AttentionInputs& in, const Head<T>& head, WriteMatrix<T> p, WriteMatrix<T> y) {
  multiply(head.k, head.q.transposed(), nullptr, p.block(0, 0, p.rows, y.rows));
  T scale = T(in.scale());
  if (head.mask.data != nullptr) {
    for (int64_t key = 0; key < p.rows; ++key) {
      for (int64_t query = 0; query < y.rows; ++query) {
        p(key, query) = scale * p(key, query) + head.mask(query, key);
      }
    }
    scale = 1;
  }
  for (int64_t key = 1; in.causal && key < p.rows; ++key) {
    std::fill_n(p.row(key), std::min(key, p.cols), -INFINITY);
  }
  vectorised([=] { softmax_columns(p, scale); });
  if (in.drop.acts()) mark_dropped(in, head, p);
  multiply(dropped(in, read_only(p)).block(0, 0, p.rows, y.rows).transposed(), head.v, nullptr, y);
}

// It leaves dS, transposed, in the scratch buffer.
template <class T>
void backward_tuned(const AttentionInputs& in, const Head<T>& head, ReadMatrix<T> p, ReadMatrix<T> dy,
                    WriteMatrix<T> dq, WriteMatrix<T> dk, WriteMatrix<T> dv) {
  multiply(dropped(in, p).block(0, 0, p.rows, dy.rows), dy, nullptr, dv);
  const WriteMatrix<T> ds = scratch<T>(p.rows, p.cols);
  multiply(head.v, dy.transposed(), nullptr, ds.block(0, 0, p.rows, dy.rows));
  vectorised([p, s = ds.data, scale = T(in.scale()), keep = T(in.drop.scale)] {
    for (int64_t first = 0; first < p.cols; first += kGroup) {
      T mean[kGroup] = {};
      for_group(first, p.rows, p.cols, [&](int64_t lane, int64_t at) {
        s[at] = p.data[at] < 0 ? 0 : keep * s[at];
        mean[lane] += s[at] * p.data[at];
      });
      for_group(first, p.rows, p.cols, [&](int64_t lane, int64_t at) {
        s[at] = scale * std::abs(p.data[at]) * (s[at] - mean[lane]);
      });
    }
  });
  const ReadMatrix<T> dscores = read_only(ds).block(0, 0, p.rows, dy.rows);
  multiply(dscores.transposed(), head.k, nullptr, dq);
  multiply(dscores, head.q, nullptr, dk);
}

}  // namespace

void attention_reference(const AttentionInputs& in, Tensor* saved, Tensor& y) {
  Tensor p({y.size(0) * in.heads, y.size(1), in.k.size(1)}, y.options());
  with_element_type(y, [&]<class T>() {
    for (int64_t i = 0; i < p.size(0); ++i) {
      forward_plain<T>(in, {in, i}, write_matrices<T>(p)[i], write_matrices<T>(y).head(i, in.heads));
    }
  });
  if (saved != nullptr) *saved = p;
}

void attention_backward_reference(const AttentionInputs& in, const Tensor& p, const Tensor&, const Tensor& dy,
                                  Tensor& dscores, Tensor& dq, Tensor& dk, Tensor& dv) {
  with_element_type(p, [&]<class T>() {
    for (int64_t i = 0; i < p.size(0); ++i) {
      backward_plain<T>(in, {in, i}, read_matrices<T>(p)[i], read_matrices<T>(dy).head(i, in.heads),
                        write_matrices<T>(dq).head(i, in.heads), write_matrices<T>(dk).head(i, in.heads),
                        write_matrices<T>(dv).head(i, in.heads));
      if (dscores.defined()) copy_matrix(scratch<T>(p.size(1), p.size(2)), write_matrices<T>(dscores)[i]);
    }
  });
}

void attention_cpu(const AttentionInputs& in, Tensor* saved, Tensor& y) {
  const int64_t heads = y.size(0) * in.heads, threads = std::min<int64_t>(heads, num_threads());
  Tensor p({saved != nullptr ? heads : threads, in.k.size(1), padded(y.size(1))}, y.options());
  with_element_type(y, [&]<class T>() {
    const auto ps = write_matrices<T>(p), ys = write_matrices<T>(y);
    parallel_tasks(threads, [&](int64_t thread) {
      for (int64_t i = thread * heads / threads; i < (thread + 1) * heads / threads; ++i) {
        forward_tuned<T>(in, {in, i}, ps[saved != nullptr ? i : thread], ys.head(i, in.heads));
      }
    });
  });
  if (saved != nullptr) *saved = p;
}

void attention_backward_cpu(const AttentionInputs& in, const Tensor& p, const Tensor&, const Tensor& dy,
                            Tensor& dscores, Tensor& dq, Tensor& dk, Tensor& dv) {
  with_element_type(p, [&]<class T>() {
    const auto ps = read_matrices<T>(p), dys = read_matrices<T>(dy);
    const auto dqs = write_matrices<T>(dq), dks = write_matrices<T>(dk), dvs = write_matrices<T>(dv);
    const auto ds = dscores.defined() ? std::optional(write_matrices<T>(dscores)) : std::nullopt;
    parallel_tasks(p.size(0), [&](int64_t i) {
      backward_tuned<T>(in, {in, i}, ps[i], dys.head(i, in.heads), dqs.head(i, in.heads),
                        dks.head(i, in.heads), dvs.head(i, in.heads));
      if (ds) copy_matrix(scratch<T>(p.size(1), p.size(2)).transposed(), (*ds)[i]);
    });
  });
}

}  // namespace fg::cpu
