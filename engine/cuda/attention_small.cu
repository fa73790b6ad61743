// Attention for heads with few queries and keys, such as HAT's. There is little arithmetic, and the time goes
// into waiting for memory. So one block takes a whole head, and loads each input once, 128 columns at a time.
// The scores are so few that P is saved, and the backward pass is one kernel. It is float32 in every
// precision.
#include "engine/cuda/attention.cuh"
#include "engine/cuda/panel.cuh"

namespace fg::FG_GPU {
namespace {

constexpr int kMostQueries = 16, kMostKeys = 48, kColumns = 128;
constexpr int kRowLanes = kBlock / kMostQueries, kOwnKeys = kMostKeys / kRowLanes;

// 16 lanes share the scores of a query.
__device__ int own_query() { return static_cast<int>(threadIdx.x) / kRowLanes; }
__device__ int own_key(int j) { return static_cast<int>(threadIdx.x) % kRowLanes + j * kRowLanes; }

struct SmallHead {
  // Stages the columns from `left` on of a matrix with a row for each query, and of one with a row for each
  // key. Either may be empty.
  __device__ void stage(const ReadMatrix<float>& of_queries, const ReadMatrix<float>& of_keys, int64_t left) {
    const Share<kMostQueries, kColumns, kBlock> first(from(of_queries, 0, left));
    const Share<kMostKeys, kColumns, kBlock> second(from(of_keys, 0, left));
    __syncthreads();
    first.store(by_query);
    second.store(by_key);
    __syncthreads();
  }

  // products += this thread's part of by_query by_key^T
  __device__ void add_products(int64_t cols, float (&products)[kOwnKeys]) const {
    for (int col = 0; col < kColumns && col < cols; col += 4) {
      const Quad<float> a = quad_at(by_query.at(own_query(), col));
      for (int j = 0; j < kOwnKeys; ++j) {
        const Quad<float> b = quad_at(by_key.at(own_key(j), col));
        for (int t = 0; t < 4; ++t) products[j] += a.value[t] * b.value[t];
      }
    }
  }

  // `weights` as a matrix [queries, keys].
  __device__ ReadMatrix<float> weights_of(const Heads<float>& in) const {
    return {&weights[0][0], in.queries, in.keys, kMostKeys, 1};
  }

  Panel<Fp32, kMostQueries, kColumns> by_query;
  Panel<Fp32, kMostKeys, kColumns> by_key;
  float weights[kMostQueries][kMostKeys];
};

// out = a b. A warp takes a row, and each lane four columns.
template <int Rows>
__device__ void write_product(const ReadMatrix<float>& a, const Panel<Fp32, Rows, kColumns>& b,
                              const WriteMatrix<float>& out) {
  const int col = 4 * lane();
  for (int row = warp(); row < a.rows && col < out.cols; row += kWarpsPerBlock) {
    Quad<float> sums = {};
    for (int k = 0; k < a.cols; ++k) {
      const float factor = a(row, k);
      const Quad<float> four = quad_at(b.at(k, col));
      for (int t = 0; t < 4; ++t) sums.value[t] += factor * four.value[t];
    }
    store_quad(out, row, col, sums);
  }
}

__global__ void __launch_bounds__(kBlock, 2)
    attention_small_kernel(Heads<float> in, float* __restrict__ saved, WriteMatrices<float> y) {
  __shared__ SmallHead shared;
  const int64_t head = blockIdx.x;
  const auto q = in.q.head(head, in.count), k = in.k.head(head, in.count), v = in.v.head(head, in.count);

  float p[kOwnKeys] = {};
  for (int64_t left = 0; left < q.cols; left += kColumns) {
    shared.stage(q, k, left);
    if (own_query() < in.queries) shared.add_products(q.cols - left, p);
  }

  const ScoreRow<float> row(in, head, own_query());
  float largest = -INFINITY, total = 0;
  for (int j = 0; j < kOwnKeys; ++j) {
    p[j] = row.score(own_key(j), p[j]);
    largest = std::fmax(largest, p[j]);
  }
  largest = finite_shift(warp_max(largest, kRowLanes));
  for (float& one : p) {
    one = std::exp(one - largest);
    total += one;
  }
  const float inverse_total = inverse(warp_sum(total, kRowLanes));
  for (int j = 0; j < kOwnKeys; ++j) {
    if (own_query() >= in.queries || own_key(j) >= in.keys) continue;
    p[j] *= inverse_total;
    saved[row.index * in.keys + own_key(j)] = p[j];
    shared.weights[own_query()][own_key(j)] = p[j] * row.keep(own_key(j));
  }

  for (int64_t left = 0; left < q.cols; left += kColumns) {
    shared.stage({}, v, left);
    write_product(shared.weights_of(in), shared.by_key, from(y.head(head, in.count), 0, left));
  }
}

__global__ void __launch_bounds__(kBlock, 2)
    attention_small_backward_kernel(Heads<float> in, const float* __restrict__ saved, ReadMatrices<float> dy,
                                    Gradients<float> out) {
  __shared__ SmallHead shared;
  const int64_t head = blockIdx.x, width = dy.first.cols / in.count;
  const ScoreRow<float> row(in, head, own_query());
  const ReadMatrix<float> weights = shared.weights_of(in);
  const auto part_of = [&](const WriteMatrices<float>& x, int64_t left) {
    return from(x.head(head, in.count), 0, left);
  };

  float p[kOwnKeys] = {}, dropped[kOwnKeys] = {}, products[kOwnKeys] = {};
  for (int j = 0; j < kOwnKeys; ++j) {
    if (own_query() >= in.queries || own_key(j) >= in.keys) continue;
    p[j] = saved[row.index * in.keys + own_key(j)];
    dropped[j] = p[j] * row.keep(own_key(j));
    shared.weights[own_query()][own_key(j)] = dropped[j];
  }

  // dV = (P * keep)^T dY, and the products dY V^T.
  for (int64_t left = 0; left < width; left += kColumns) {
    shared.stage(dy.head(head, in.count), in.v.head(head, in.count), left);
    write_product(weights.transposed(), shared.by_query, part_of(out.dv, left));
    if (own_query() < in.queries) shared.add_products(width - left, products);
  }
  __syncthreads();  // dS now takes the place of P * keep

  float mean = 0;
  for (int j = 0; j < kOwnKeys; ++j) mean += dropped[j] * products[j];
  mean = warp_sum(mean, kRowLanes);
  for (int j = 0; j < kOwnKeys; ++j) {
    if (own_query() >= in.queries || own_key(j) >= in.keys) continue;
    const float ds = in.scale * (dropped[j] * products[j] - p[j] * mean);
    shared.weights[own_query()][own_key(j)] = ds;
    if (out.dscores != nullptr) out.dscores[row.index * in.keys + own_key(j)] = ds;
  }

  // dQ = dS K and dK = dS^T Q
  for (int64_t left = 0; left < width; left += kColumns) {
    shared.stage(in.q.head(head, in.count), in.k.head(head, in.count), left);
    write_product(weights, shared.by_key, part_of(out.dq, left));
    write_product(weights.transposed(), shared.by_query, part_of(out.dk, left));
  }
}

}  // namespace

bool has_small_heads(const AttentionInputs& in) {
  return in.q.dtype() == DType::float32 && in.q.size(1) <= kMostQueries && in.k.size(1) <= kMostKeys;
}

void small_attention(const AttentionInputs& in, Tensor* saved, Tensor& y) {
  Tensor p({y.size(0) * in.heads, y.size(1), in.k.size(1)}, y.options());
  attention_small_kernel<<<grid_of(p.size(0)), kBlock, 0, current_stream()>>>(
      Heads<float>(in), write<float>(p), Matrices(write<float>(y), y));
  check_launch("attention_small_kernel");
  if (saved != nullptr) *saved = p;
}

void small_attention_backward(const AttentionInputs& in, const Tensor& p, const Tensor& dy,
                              const Gradients<float>& out) {
  attention_small_backward_kernel<<<grid_of(p.size(0)), kBlock, 0, current_stream()>>>(
      Heads<float>(in), read<float>(p), Matrices(read<float>(dy), dy), out);
  check_launch("attention_small_backward_kernel");
}

}  // namespace fg::FG_GPU
