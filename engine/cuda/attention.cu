// Attention for heads of any width. A block takes 16 queries, or 16 keys, of one head of one sample.
// The maths is derived beside attention in autograd/fused_ops.cpp.
#include "engine/cuda/softmax.cuh"

namespace fg {
namespace {

using namespace FG_GPU;

constexpr int kTile = 16;                       // kTile * kTile = kBlock: a thread for each element of a tile
constexpr int kTileRoom = kTile * (kTile + 1);  // the extra column spreads a tile's columns over the banks

template <class T>
struct Heads {
  explicit Heads(const AttentionInputs& in)
      : q(read<T>(in.q), in.q),
        k(read<T>(in.k), in.k),
        v(read<T>(in.v), in.v),
        keep(read<T>(in.keep)),
        count(in.heads),
        queries(in.q.size(1)),
        keys(in.k.size(1)),
        scale(T(in.scale())),
        causal(in.causal) {}

  // Where the scores of a query start, in any [B * H, N, M] tensor.
  __device__ int64_t scores_of(int64_t head, int64_t query) const { return (head * queries + query) * keys; }
  __device__ T kept(int64_t at) const { return keep ? keep[at] : 1; }

  ReadMatrices<T> q, k, v;
  Span<const T> keep;
  int64_t count, queries, keys;
  T scale;
  bool causal;
};

// The block's head, and its rows first ... end out of `rows`.
struct Band {
  __device__ explicit Band(int64_t rows)
      : head(blockIdx.x / ceil_div(rows, kTile)),
        first(blockIdx.x % ceil_div(rows, kTile) * kTile),
        end(first + kTile < rows ? first + kTile : rows) {}
  int64_t head, first, end;
};

// store(i, j, sum_k a(i, k) b(k, j)) for the band's rows i. The whole block calls it. Each element of a and b
// is loaded once per tile into shared memory, and then read by 16 threads.
template <class T, class A, class B, class Store>
__device__ void band_product(const Band& band, int64_t cols, int64_t depth, A a, B b, Store store) {
  SharedMemory shared;
  const Span<T> a_tile = shared.take<T>(kTileRoom), b_tile = shared.take<T>(kTileRoom);
  const int y = static_cast<int>(threadIdx.x) / kTile, x = static_cast<int>(threadIdx.x) % kTile;
  const int64_t i = band.first + y;
  for (int64_t j = x; j - x < cols; j += kTile) {
    const bool mine = i < band.end && j < cols;
    T total = 0;
    for (int64_t k = 0; k < depth; k += kTile) {
      a_tile[y * (kTile + 1) + x] = i < band.end && k + x < depth ? T(a(i, k + x)) : T(0);
      b_tile[y * (kTile + 1) + x] = k + y < depth && j < cols ? T(b(k + y, j)) : T(0);
      __syncthreads();
      for (int t = 0; mine && t < kTile; ++t) {
        total += a_tile[y * (kTile + 1) + t] * b_tile[t * (kTile + 1) + x];
      }
      __syncthreads();
    }
    if (mine) store(i, j, total);
  }
  __syncthreads();  // the block's next step reads what was stored
}

template <class T>
__global__ void attention_kernel(Heads<T> in, Span<T> p, WriteMatrices<T> output) {
  const Band band(in.queries);
  const auto q = in.q.head(band.head, in.count), k = in.k.head(band.head, in.count),
             v = in.v.head(band.head, in.count);
  const auto y = output.head(band.head, in.count);
  const auto at = [&](int64_t query, int64_t key) { return in.scores_of(band.head, query) + key; };

  band_product<T>(band, in.keys, q.cols, q, k.transposed(),
                  [&](int64_t i, int64_t j, T s) { p[at(i, j)] = in.causal && j > i ? T(-INFINITY) : s; });
  for (int64_t i = band.first + warp(); i < band.end; i += kWarpsPerBlock) {
    softmax_row<T>(in.keys, in.scale, (p + at(i, 0)).template as<const T>(), p + at(i, 0));
  }
  __syncthreads();
  const auto dropped = [&](int64_t i, int64_t j) { return p[at(i, j)] * in.kept(at(i, j)); };
  band_product<T>(band, v.cols, in.keys, dropped, v, [&](int64_t i, int64_t j, T value) { y(i, j) = value; });
}

// dS and dQ need a query's whole row of scores.
template <class T>
__global__ void attention_query_gradient_kernel(Heads<T> in, Span<const T> p, ReadMatrices<T> doutput,
                                                Span<T> ds, WriteMatrices<T> dquery) {
  const Band band(in.queries);
  const auto k = in.k.head(band.head, in.count), v = in.v.head(band.head, in.count),
             dy = doutput.head(band.head, in.count);
  const auto dq = dquery.head(band.head, in.count);
  const auto at = [&](int64_t query, int64_t key) { return in.scores_of(band.head, query) + key; };

  band_product<T>(band, in.keys, v.cols, dy, v.transposed(),
                  [&](int64_t i, int64_t j, T dp) { ds[at(i, j)] = dp * in.kept(at(i, j)); });
  for (int64_t i = band.first + warp(); i < band.end; i += kWarpsPerBlock) {
    softmax_row_backward<T>(in.keys, in.scale, p + at(i, 0), (ds + at(i, 0)).template as<const T>(),
                            ds + at(i, 0));
  }
  __syncthreads();
  const auto dscores = [&](int64_t i, int64_t j) -> T { return ds[at(i, j)]; };
  band_product<T>(band, k.cols, in.keys, dscores, k,
                  [&](int64_t i, int64_t j, T value) { dq(i, j) = value; });
}

// dK and dV sum over all queries. A kernel of their own, with blocks by key, does that without atomics.
template <class T>
__global__ void attention_key_gradient_kernel(Heads<T> in, Span<const T> p, ReadMatrices<T> doutput,
                                              Span<const T> ds, WriteMatrices<T> dkey,
                                              WriteMatrices<T> dvalue) {
  const Band band(in.keys);
  const auto q = in.q.head(band.head, in.count), dy = doutput.head(band.head, in.count);
  const auto dk = dkey.head(band.head, in.count), dv = dvalue.head(band.head, in.count);
  const auto at = [&](int64_t key, int64_t query) { return in.scores_of(band.head, query) + key; };

  const auto dscores = [&](int64_t j, int64_t i) { return ds[at(j, i)]; };
  const auto dropped = [&](int64_t j, int64_t i) { return p[at(j, i)] * in.kept(at(j, i)); };
  band_product<T>(band, q.cols, in.queries, dscores, q,
                  [&](int64_t j, int64_t c, T value) { dk(j, c) = value; });
  band_product<T>(band, q.cols, in.queries, dropped, dy,
                  [&](int64_t j, int64_t c, T value) { dv(j, c) = value; });
}

}  // namespace

template <>
void Gpu::attention(const AttentionInputs& in, Out p, Out y) const {
  with_element_type(y, [&]<class T>() {
    launch_blocks<attention_kernel<T>>(p.size(0) * ceil_div(p.size(1), kTile), sizeof(T) * 2 * kTileRoom,
                                       Heads<T>(in), write<T>(p), Matrices(write<T>(y), y));
  });
}

template <>
void Gpu::attention_backward(const AttentionInputs& in, In p, In dy, Out dq, Out dk, Out dv) const {
  Tensor ds(p.shape(), p.options());
  with_element_type(p, [&]<class T>() {
    const size_t shared_bytes = sizeof(T) * 2 * kTileRoom;
    launch_blocks<attention_query_gradient_kernel<T>>(p.size(0) * ceil_div(p.size(1), kTile), shared_bytes,
                                                      Heads<T>(in), read<T>(p), Matrices(read<T>(dy), dy),
                                                      write<T>(ds), Matrices(write<T>(dq), dq));
    launch_blocks<attention_key_gradient_kernel<T>>(
        p.size(0) * ceil_div(p.size(2), kTile), shared_bytes, Heads<T>(in), read<T>(p),
        Matrices(read<T>(dy), dy), read<T>(ds), Matrices(write<T>(dk), dk), Matrices(write<T>(dv), dv));
  });
}

}  // namespace fg
